// Package endpoints tracks the endpoints of Kubernetes EndpointSlices: what makes two of them the
// same (Identity), how one list differs from another (Set, Diff), and what a whole service holds
// while its endpoints move between slices (Service).
//
// Nothing here changes the endpoints that it is given. Results share memory with them, so treat
// both as read-only.
package endpoints

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/fleetstream/fleetstream/events"
)

// Identity is an endpoint's sorted addresses and its hostname. It is comparable, and holds those
// values themselves, so that as a map key two endpoints stay apart even if their hashes collide.
type Identity struct{ key string }

// Identify returns the identity of e. Addresses are compared as text: see Canonical.
func Identify(e events.Endpoint) Identity {
	// Most endpoints are a lone address, which serves as it is. Every other key starts with the marker.
	const marker = "\x00"
	if len(e.Addresses) == 1 && e.Hostname == "" && !strings.HasPrefix(e.Addresses[0], marker) {
		return Identity{e.Addresses[0]}
	}
	key := appendText(append(make([]byte, 0, 128), marker...), e.Hostname)
	for _, address := range sorted(e.Addresses) {
		key = appendText(key, address)
	}
	return Identity{string(key)}
}

// Hash returns a hash of the identity that is the same in every process and release.
func (id Identity) Hash() uint64 { return xxh3.HashString(id.key) }

func appendText(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

// sorted returns the addresses in order, copying them if they are not.
func sorted(addresses []string) []string {
	if slices.IsSorted(addresses) {
		return addresses
	}
	return slices.Sorted(slices.Values(addresses))
}

// Compare orders endpoints by identity: by their sorted addresses, then by hostname.
func Compare(a, b events.Endpoint) int {
	return cmp.Or(slices.Compare(sorted(a.Addresses), sorted(b.Addresses)), cmp.Compare(a.Hostname, b.Hostname))
}

// sameState reports whether two endpoints of one identity agree, ports aside. Unset differs from
// any set value.
func sameState(a, b *events.Endpoint) bool {
	return same(a.NodeName, b.NodeName) && same(a.Zone, b.Zone) &&
		same(a.Conditions.Ready, b.Conditions.Ready) &&
		same(a.Conditions.Serving, b.Conditions.Serving) &&
		same(a.Conditions.Terminating, b.Conditions.Terminating) &&
		(same(a.TargetRef, b.TargetRef) || targetOf(a) == targetOf(b))
}

func same[T comparable](a, b *T) bool { return a == b || a != nil && b != nil && *a == *b }

// target is a comparable targetRef without its resourceVersion, which moves with every write to a pod.
type target struct {
	ref events.TargetRef
	set bool
}

func targetOf(e *events.Endpoint) target {
	if e.TargetRef == nil {
		return target{}
	}
	t := target{ref: *e.TargetRef, set: true}
	t.ref.ResourceVersion = ""
	return t
}

// Canonical returns e in the one spelling that a Service holds. IPs are canonical (IPv4-mapped ones
// become IPv4; other text stays) and addresses sorted. Unset conditions are filled: ready true,
// serving as ready, terminating false. Ports and the target's resourceVersion are dropped.
func Canonical(e events.Endpoint) events.Endpoint {
	addresses := make([]string, len(e.Addresses))
	for i, address := range e.Addresses {
		addresses[i] = canonicalAddress(address)
	}
	slices.Sort(addresses)
	e.Addresses, e.Ports = addresses, nil

	ready := valueOr(e.Conditions.Ready, true)
	flags := [...]bool{ready, valueOr(e.Conditions.Serving, ready), valueOr(e.Conditions.Terminating, false)}
	e.Conditions = events.EndpointConditions{Ready: &flags[0], Serving: &flags[1], Terminating: &flags[2]}
	if e.TargetRef != nil && e.TargetRef.ResourceVersion != "" {
		e.TargetRef = new(targetOf(&e).ref)
	}
	return e
}

func canonicalAddress(text string) string {
	ip, err := netip.ParseAddr(text)
	if err != nil || ip.Is4() || ip.Zone() != "" { // IPv4 parses in one spelling only
		return text
	}
	return ip.Unmap().String()
}

func valueOr(flag *bool, unset bool) bool {
	if flag == nil {
		return unset
	}
	return *flag
}
