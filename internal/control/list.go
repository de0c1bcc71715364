package control

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/nats-io/nats.go"
)

// pageBytes leaves room in a message for the item that passes it.
const pageBytes = 256 << 10

// List is a call whose reply may outgrow a message, and so comes in pages.
type List[Item any] struct {
	Name string
	// Key orders the items.
	Key func(Item) string
}

// page asks for the items after a key. A request without one, from the first release, gets them all.
type page struct {
	After *string `json:"after,omitempty"`
}

func (l List[Item]) after(items []Item, key string) []Item {
	return slices.DeleteFunc(items, func(item Item) bool { return l.Key(item) <= key })
}

// Ask returns all items.
func (l List[Item]) Ask(ctx context.Context, nc *nats.Conn, shard string) (all []Item, _ error) {
	for last := ""; ; last = l.Key(all[len(all)-1]) {
		items, err := Call[page, []Item](l.Name).Ask(ctx, nc, shard, page{&last})
		if items = l.after(items, last); err != nil || len(items) == 0 {
			return all, err
		}
		all = append(all, items...)
	}
}

// Serve answers from now until ctx ends. The function returns a new list of all items, by key.
func (l List[Item]) Serve(ctx context.Context, nc *nats.Conn, shard string, list func(context.Context) ([]Item, error)) error {
	return Call[page, []Item](l.Name).Serve(ctx, nc, shard, func(ctx context.Context, p page) ([]Item, error) {
		items, err := list(ctx)
		if p.After == nil || err != nil {
			return items, err
		}
		items = l.after(items, *p.After)
		for i, size := 0, 0; i < len(items); i++ {
			data, err := json.Marshal(items[i])
			if size += len(data); err != nil || size > pageBytes {
				return items[:i+1], err
			}
		}
		return items, nil
	})
}
