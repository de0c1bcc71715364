package web

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// An answer is used again for reuse times as long as it took to make, so open tabs cannot keep a hub busy.
	reuse = 4
	// A page waits memoPatience for a newer answer than the one at hand. maxMemos are kept, for memoLife.
	memoPatience, memoLife, maxMemos = time.Second, 5 * time.Minute, 16
)

var errStillReading = errors.New("the hub is still reading its history")

// memo shares the answers that take a whole fleet to make. It makes one at a time, and goes on
// when the page gives up, so that a later page has it.
type memo[T any] struct {
	flight singleflight.Group
	making sync.Mutex

	mu      sync.Mutex
	answers map[string]*dated[T]
}

// dated is an answer, and when it was asked for.
type dated[T any] struct {
	Value T
	AsOf  time.Time

	freshUntil time.Time
}

func (m *memo[T]) get(ctx context.Context, key string, read func(context.Context) (T, error)) (dated[T], error) {
	m.mu.Lock()
	last := m.answers[key]
	m.mu.Unlock()
	var impatient <-chan time.Time
	if last != nil {
		if time.Now().Before(last.freshUntil) {
			return *last, nil
		}
		impatient = time.After(memoPatience)
	}
	select {
	case made := <-m.flight.DoChan(key, func() (any, error) { return m.make(context.WithoutCancel(ctx), key, read) }):
		return made.Val.(dated[T]), made.Err
	case <-impatient:
		return *last, nil
	case <-ctx.Done():
		return dated[T]{}, errStillReading
	}
}

func (m *memo[T]) make(ctx context.Context, key string, read func(context.Context) (T, error)) (answer dated[T], err error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil { // net/http would do this for the page's own goroutine
			err = fmt.Errorf("the reading failed: %v", cause)
		}
	}()
	m.making.Lock()
	defer m.making.Unlock()
	answer.AsOf = time.Now()
	if answer.Value, err = read(ctx); err == nil {
		answer.freshUntil = time.Now().Add(reuse * time.Since(answer.AsOf))
		m.keep(key, &answer)
	}
	return answer, err
}

func (m *memo[T]) keep(key string, answer *dated[T]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answers == nil || len(m.answers) >= maxMemos {
		m.answers = map[string]*dated[T]{}
	}
	m.answers[key] = answer
	asOf := answer.AsOf // the timer must not hold on to the answer
	time.AfterFunc(memoLife, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if held := m.answers[key]; held != nil && held.AsOf.Equal(asOf) {
			delete(m.answers, key)
		}
	})
}
