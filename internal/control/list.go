package control

import (
	"context"
	"encoding/json"
	"sort"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// pageBytes leaves room in a message for the item that passes it.
const pageBytes = 256 << 10

// pagesKept is how long a list waits for its next page to be asked for.
const pagesKept = 5 * time.Second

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
	return items[sort.Search(len(items), func(i int) bool { return l.Key(items[i]) > key }):]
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
// A first page calls it, and the pages that soon follow come from that list.
func (l List[Item]) Serve(ctx context.Context, nc *nats.Conn, shard string, list func(context.Context) ([]Item, error)) error {
	var latest atomic.Pointer[[]Item]
	forget := time.AfterFunc(pagesKept, func() { latest.Store(nil) })
	return Call[page, []Item](l.Name).Serve(ctx, nc, shard, func(ctx context.Context, p page) ([]Item, error) {
		items := latest.Load()
		if items == nil || p.After == nil || *p.After == "" {
			fresh, err := list(ctx)
			if p.After == nil || err != nil {
				return fresh, err
			}
			items = &fresh
			latest.Store(items)
		}
		forget.Reset(pagesKept)
		return onePage(l.after(*items, *p.After))
	})
}

func onePage[Item any](items []Item) ([]Item, error) {
	for i, size := 0, 0; i < len(items); i++ {
		data, err := json.Marshal(items[i])
		if size += len(data); err != nil || size > pageBytes {
			return items[:i+1], err
		}
	}
	return items, nil
}
