package control

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/fleetstream/fleetstream/events"
)

// GetReceipt tells an agent how much of what it has sent the hub holds. It does not wait for the
// fold: Seq shows whether the answer is new enough.
const GetReceipt Call[Sender, Receipt] = "receipt"

// ReceiptType stands for the type of entry in the subject on which a site asks the gate for a
// receipt. Credentials that have been issued allow no other kind of subject.
const ReceiptType events.EntryType = "receipt"

// Sender is one source of a cluster's entries.
type Sender struct {
	// Cluster is left out by a site, for the gate knows it.
	Cluster string `json:"cluster,omitempty"`
	Source  string `json:"source"`
}

// Receipt is the highest sequence applied from a source, and how many of its entries other than probes were taken.
type Receipt struct {
	Seq    uint64 `json:"seq"`
	Writes uint64 `json:"writes"`
}

// AskGateForReceipt is GetReceipt for the holder of a site's credentials.
func AskGateForReceipt(ctx context.Context, nc *nats.Conn, shard string, of Sender) (Receipt, error) {
	return GetReceipt.askAt(ctx, nc, events.EntrySubject(shard, of.Cluster, ReceiptType), shard, Sender{Source: of.Source})
}

// RelayReceipt answers a site's request with the receipt that the shard's writer gives.
func RelayReceipt(ctx context.Context, nc *nats.Conn, shard string, of Sender, request *nats.Msg) error {
	receipt, err := GetReceipt.Ask(ctx, nc, shard, of)
	answer := envelope[Receipt]{Reply: receipt}
	if err != nil {
		answer.Error = "the shard's writer does not answer"
	}
	return respond(request, answer)
}
