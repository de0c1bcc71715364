package control

import "net/netip"

// Search answers from the hub's indexes what would take a scan of the whole KV bucket. It fails unless
// the hub's history holds every event.
const Search Call[SearchRequest, Matches] = "search"

// SearchRequest asks for the objects or the services that are at fault, or have an address.
type SearchRequest struct {
	Type    string     `json:"type"`
	AtFault bool       `json:"atFault,omitempty"`
	Address netip.Addr `json:"address,omitzero"`
	// After is the Next of the page before.
	After Place `json:"after,omitzero"`
}

// Place is that of an item among the hub's.
type Place struct {
	Cluster string `json:"cluster"`
	Item    string `json:"item"`
}

// Matches is one page of an answer.
type Matches struct {
	// Seq is the last status event that it covers.
	Seq uint64 `json:"seq"`
	// Events is an S2 block of what state.AppendEvent gives.
	Events []byte `json:"events"`
	// Next is zero on the last page.
	Next Place `json:"next,omitzero"`
}
