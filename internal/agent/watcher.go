package agent

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/kube"
	"github.com/fleetstream/fleetstream/internal/ingest/outbox"
	"github.com/fleetstream/fleetstream/internal/retry"
)

// watcher keeps a feed running for each resource that is asked for and exists.
type watcher struct {
	api    *apiServer
	mirror *mirror
	cfg    Config
	// ready tells whether to believe that a resource is gone: an API server that is starting does not yet list them all.
	ready func() bool

	feeds   map[schema.GroupResource]*feed
	missing map[ResourceName]*complaint
}

func newWatcher(api *apiServer, m *mirror, cfg Config, ready func() bool) *watcher {
	w := &watcher{api: api, mirror: m, cfg: cfg, ready: ready, feeds: map[schema.GroupResource]*feed{}, missing: map[ResourceName]*complaint{}}
	for _, name := range cfg.Watch {
		w.missing[name] = &complaint{log: cfg.Log.With().Stringer("resource", name).Logger()}
	}
	return w
}

func (w *watcher) run(ctx context.Context) {
	for _, f := range w.startBuiltIn(ctx) {
		defer f.stop()
	}
	settled := false
	for {
		for _, f := range w.feeds {
			settled = settled && !f.notFound.Load()
		}
		settled = settled || w.discover(ctx)
		if retry.Sleep(ctx, min(max(w.cfg.Interval, time.Second), 30*time.Second)) != nil {
			break
		}
	}
	for _, f := range w.feeds {
		f.stop()
	}
}

func (w *watcher) newFeed(r resource, scopes ...outbox.Scope) *feed {
	f := &feed{resource: r, scopes: scopes, mirror: w.mirror, apply: w.mirror.apply, log: w.logFor(r)}
	f.convert = func(data []byte) (summary, error) {
		payloads, err := kube.Convert(r.objectType(), data, nil)
		return summary{payloads: payloads}, err
	}
	w.mirror.expect(f)
	return f
}

func (w *watcher) logFor(r resource) zerolog.Logger {
	return w.cfg.Log.With().Stringer("resource", r.GroupResource()).Logger()
}

func (w *watcher) startBuiltIn(ctx context.Context) []*feed {
	slices := w.newFeed(sliceResource, outbox.Scope{Of: events.EntryEndpoints})
	nodes := w.newFeed(nodeResource, outbox.Scope{Of: events.EntryNode}, outbox.Scope{Of: events.EntryObject, Kind: nodeResource.kind})
	feeds := []*feed{slices, nodes}
	slices.start(ctx, w.api)
	if w.cfg.Requests {
		join, pods := newCapacity(w.mirror), w.newFeed(podResource)
		pods.selector, pods.convert, pods.apply, nodes.apply = activePods, readPod, join.applyPod, join.applyNode
		pods.start(ctx, w.api)
		feeds = append(feeds, pods)
		select { // so that a restart does not show every node as empty for a moment
		case <-ctx.Done():
		case <-pods.tried:
		}
	}
	nodes.start(ctx, w.api)
	return feeds
}

// discover brings the feeds in line with what the API server serves, and reports whether nothing
// is left to wait for.
func (w *watcher) discover(ctx context.Context) (settled bool) {
	ready := w.ready()
	found, all, certain := w.resolve(ctx)
	w.mirror.together(func() { // no kind is synced before all of its feeds are expected
		for _, r := range found {
			if w.feeds[r.GroupResource()] == nil {
				w.feeds[r.GroupResource()] = w.newObjectFeed(r)
			}
		}
	})
	ready = ready && w.ready()
	for name, f := range w.feeds {
		switch r, served := found[name]; {
		case served && f.stop == nil:
			f.log.Info().Msg("following this resource")
			f.start(ctx, w.api)
		case served && f.notFound.Load() && r.kind == f.resource.kind && r.Version != f.resource.Version:
			f.stop()
			f.resource = r
			f.start(ctx, w.api)
		case f.notFound.Load() && ready && r != f.resource:
			f.stop()
			_ = f.Replace(nil, "") // never fails
			delete(w.feeds, name)
			all = false
		}
	}
	return ready && certain && w.mirror.retire() == nil && all
}

// newObjectFeed reports an object even before it has conditions.
func (w *watcher) newObjectFeed(r resource) *feed {
	f := w.newFeed(r, outbox.Scope{Of: events.EntryObject, Kind: r.kind})
	f.convert = func(data []byte) (summary, error) {
		object, err := kube.Object(r.objectType(), data, nil)
		return summary{payloads: []events.Payload{object}}, err
	}
	return f
}

// resolve looks up every name. It is certain if those that it did not find surely do not exist.
func (w *watcher) resolve(ctx context.Context) (found map[schema.GroupResource]resource, all, certain bool) {
	c, err := readCatalog(ctx, w.api)
	if err != nil {
		for _, missing := range w.missing {
			missing.raise("discovery", err, "cannot look this resource up; trying on")
		}
		return nil, false, false
	}
	found, all, certain = map[schema.GroupResource]resource{}, true, true
	for name, missing := range w.missing {
		r, err := c.find(ctx, name)
		if err != nil {
			all, certain = false, certain && errors.Is(err, errNotServed)
			missing.raise("missing", err, "cannot find this resource; it will be followed once it is installed")
			continue
		}
		missing.clear()
		if r != nodeResource && r != sliceResource {
			found[r.GroupResource()] = r
		}
	}
	return found, all, certain
}
