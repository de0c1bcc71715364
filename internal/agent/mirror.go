package agent

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/outbox"
	"github.com/fleetstream/fleetstream/internal/retry"
)

const (
	syncEvery = 24 * time.Hour
	// gather lets a burst of changes share one write to the disk.
	gather    = 100 * time.Millisecond
	chunkSize = 200
	// maxDeletions bounds the deleted keys that a table remembers while the outbox is full.
	maxDeletions = 10_000
)

// mirror is the cluster's state as the hub should have it. It passes real changes to the outbox.
type mirror struct {
	box     *outbox.Outbox
	trouble complaint
	wake    chan struct{}
	listing sync.RWMutex // shared by feeds while they apply a list, so that none is sent in halves

	mu     sync.Mutex
	tables map[outbox.Scope]*table
}

// table is what one sync covers. Resources of different groups share one if their kinds have one name.
type table struct {
	items      map[outbox.Key]events.AgentPayload
	changed    map[outbox.Key]bool
	incomplete map[*feed]bool
	syncDue    bool
}

func newMirror(box *outbox.Outbox, log zerolog.Logger) *mirror {
	return &mirror{box: box, trouble: complaint{log: log}, wake: make(chan struct{}, 1), tables: map[outbox.Scope]*table{}}
}

// edit changes a table, which starts out due for a sync.
func (m *mirror) edit(scope outbox.Scope, change func(*table)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.tables[scope]
	if t == nil {
		t = &table{items: map[outbox.Key]events.AgentPayload{}, changed: map[outbox.Key]bool{}, incomplete: map[*feed]bool{}, syncDue: true}
		m.tables[scope] = t
	}
	change(t)
	if len(t.changed) > len(t.items)+maxDeletions {
		t.changed, t.syncDue = map[outbox.Key]bool{}, true
	}
	if len(t.changed) > 0 || t.canSync() {
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
}

func (t *table) canSync() bool { return t.syncDue && len(t.incomplete) == 0 }

func (m *mirror) apply(before, after summary) {
	for _, p := range after.payloads {
		m.put(p)
	}
	if after.payloads != nil {
		return
	}
	for _, p := range before.payloads {
		key := outbox.KeyOf(p)
		m.edit(key.Scope, func(t *table) {
			delete(t.items, key)
			t.changed[key] = true
		})
	}
}

func (m *mirror) put(p events.Payload) {
	key := outbox.KeyOf(p)
	m.edit(key.Scope, func(t *table) {
		if !reflect.DeepEqual(t.items[key], p) {
			t.changed[key] = true
		}
		t.items[key] = p.(events.AgentPayload)
	})
}

// expect holds back syncs of a feed's scopes until it is complete.
func (m *mirror) expect(f *feed) {
	for _, scope := range f.scopes {
		m.edit(scope, func(t *table) { t.incomplete[f] = true })
	}
}

func (m *mirror) complete(f *feed) {
	for _, scope := range f.scopes {
		m.edit(scope, func(t *table) { delete(t.incomplete, f) })
	}
}

// together makes changes that are sent as one.
func (m *mirror) together(changes func()) {
	m.listing.RLock()
	defer m.listing.RUnlock()
	changes()
}

// retire empties, at the hub, each kind that an earlier run sent and this one does not follow.
func (m *mirror) retire() error {
	kinds, err := m.box.Kinds()
	for _, kind := range kinds {
		m.edit(outbox.Scope{Of: events.EntryObject, Kind: kind}, func(*table) {})
	}
	return err
}

func (m *mirror) scopes() []outbox.Scope {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Keys(m.tables), func(a, b outbox.Scope) int {
		return cmp.Or(cmp.Compare(b.Of, a.Of), cmp.Compare(a.Kind, b.Kind)) // slices, the bulk, go last
	})
}

func (m *mirror) requestSync(scope outbox.Scope) { m.edit(scope, func(t *table) { t.syncDue = true }) }

// run feeds the outbox. The daily sync starts at a random hour, so a fleet's are spread over the day.
func (m *mirror) run(ctx context.Context) {
	daily := time.NewTimer(rand.N(syncEvery))
	defer daily.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-daily.C:
			daily.Reset(syncEvery)
			for _, scope := range m.scopes() {
				m.requestSync(scope)
			}
		case <-m.wake:
			_ = retry.Sleep(ctx, gather) // the loop notices a context that has ended
			for _, scope := range m.scopes() {
				m.flush(ctx, scope)
			}
		}
	}
}

func (m *mirror) flush(ctx context.Context, scope outbox.Scope) {
	keys, whole := m.plan(scope)
	if whole {
		m.mark(ctx, scope.Sync(events.SyncBegin))
	}
	for len(keys) > 0 && ctx.Err() == nil {
		n, err := m.box.Add(m.current(scope, keys[:min(len(keys), chunkSize)])...)
		if keys = keys[n:]; err != nil && !whole {
			m.requestSync(scope)
		}
		m.bear(ctx, err)
	}
	if whole {
		m.mark(ctx, scope.Sync(events.SyncEnd))
	}
	m.trouble.clear()
}

// mark adds one end of a sync, unless ctx has ended, which may have cut the sync short.
func (m *mirror) mark(ctx context.Context, marker *events.Sync) {
	for n := 0; n == 0 && ctx.Err() == nil; {
		var err error
		n, err = m.box.Add(marker)
		m.bear(ctx, err)
	}
}

func (m *mirror) bear(ctx context.Context, err error) {
	if err != nil {
		m.trouble.raise("", err, "changes wait in memory until the outbox takes them")
		_ = retry.Sleep(ctx, time.Second) // the loop notices a context that has ended
	}
}

// plan returns the keys to send, and whether they are the whole of a sync. Known deletions are
// always among them: the hub ignores the end of a sync during which it rejected an entry.
func (m *mirror) plan(scope outbox.Scope) (keys []outbox.Key, whole bool) {
	m.listing.Lock()
	defer m.listing.Unlock()
	m.edit(scope, func(t *table) {
		if whole = t.canSync(); whole {
			t.syncDue = false
			for key := range t.items {
				t.changed[key] = true
			}
		}
		keys = slices.SortedFunc(maps.Keys(t.changed), func(a, b outbox.Key) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
		})
		t.changed = map[outbox.Key]bool{}
	})
	return keys, whole
}

// current reads state as late as it can, for a full outbox may have kept the keys waiting for hours.
func (m *mirror) current(scope outbox.Scope, keys []outbox.Key) []events.AgentPayload {
	payloads := make([]events.AgentPayload, len(keys))
	m.edit(scope, func(t *table) {
		for i, key := range keys {
			if payloads[i] = t.items[key]; payloads[i] == nil {
				payloads[i] = key.Deletion()
			}
			delete(t.changed, key)
		}
	})
	return payloads
}
