package agent

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/ingest/outbox"
	"github.com/fleetstream/fleetstream/internal/retry"
)

// retries keep trying often enough that changes flow again soon after an API server's restart.
var retries = wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 8 * time.Second}

// item is what is kept of an object: its name, for client-go, and what is sent.
type item struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	summary
	unreadable bool
}

// summary is what matters of an object: its payloads or, of a pod, its load.
type summary struct {
	payloads []events.Payload
	load     podLoad
}

// DeepCopyObject implements runtime.Object. The summary is shared, for nothing changes it.
func (i *item) DeepCopyObject() runtime.Object { return new(*i) }

// feed follows one resource. It is the store of a client-go reflector, the working half of an informer.
type feed struct {
	resource resource
	selector string
	convert  func(data []byte) (summary, error)
	apply    func(before, after summary) // either is zero if the object did not exist
	mirror   *mirror
	scopes   []outbox.Scope // what the feed must have listed before it can be synced
	log      zerolog.Logger

	held     map[cache.ObjectName]summary
	trouble  complaint
	notFound atomic.Bool
	tried    chan struct{} // closed once the first list has ended, well or badly
	settle   func()
	stop     func()
}

func (f *feed) start(ctx context.Context, api *apiServer) {
	if f.held == nil {
		f.held, f.trouble.log = map[cache.ObjectName]summary{}, f.log
	}
	f.tried = make(chan struct{})
	f.settle = sync.OnceFunc(func() { close(f.tried) })
	f.notFound.Store(false)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { f.run(ctx, api.dynamic.Resource(f.resource.GroupVersionResource)) })
	f.stop = func() { cancel(); running.Wait() }
}

func (f *feed) run(ctx context.Context, client dynamic.ResourceInterface) {
	pauses := retries
	for {
		began := time.Now()
		reflector := cache.NewReflectorWithOptions(source{f, client}.listWatch(), &item{}, f,
			cache.ReflectorOptions{Name: f.resource.Resource, TypeDescription: f.resource.Resource, Backoff: new(retries)})
		if err := reflector.ListAndWatchWithContext(ctx); err != nil && ctx.Err() == nil {
			f.fail(err)
		}
		if time.Since(began) > time.Minute {
			pauses = retries
		}
		if retry.Sleep(ctx, pauses.Step()) != nil {
			return
		}
	}
}

func (f *feed) fail(err error) {
	f.mirror.expect(f)
	f.notFound.Store(apierrors.IsNotFound(err))
	message := "cannot follow this resource; trying on"
	if apierrors.IsForbidden(err) {
		message = "may not follow this resource; grant list and watch on it to the agent's role"
	}
	f.trouble.raise(string(apierrors.ReasonForError(err)), err, message)
	f.settle()
}

// Add implements cache.ReflectorStore.
func (f *feed) Add(obj any) error { return f.Update(obj) }

// Update implements cache.ReflectorStore. An object that turns unreadable keeps its last state.
func (f *feed) Update(obj any) error {
	it := obj.(*item)
	if it.unreadable {
		return nil
	}
	name := cache.MetaObjectToName(it)
	f.apply(f.held[name], it.summary)
	f.held[name] = it.summary
	return nil
}

// Delete implements cache.ReflectorStore.
func (f *feed) Delete(obj any) error {
	f.drop(cache.MetaObjectToName(obj.(*item)))
	return nil
}

func (f *feed) drop(name cache.ObjectName) {
	f.apply(f.held[name], summary{})
	delete(f.held, name)
}

// Replace implements cache.ReflectorStore. A reflector calls it only with a complete list.
func (f *feed) Replace(list []any, _ string) error {
	f.mirror.together(func() {
		listed := make(map[cache.ObjectName]bool, len(list))
		for _, obj := range list {
			listed[cache.MetaObjectToName(obj.(*item))] = true
			_ = f.Update(obj) // never fails
		}
		for name := range f.held {
			if !listed[name] {
				f.drop(name)
			}
		}
		f.mirror.complete(f)
	})
	f.notFound.Store(false)
	f.settle()
	return nil
}

// Resync implements cache.ReflectorStore.
func (f *feed) Resync() error { return nil }
