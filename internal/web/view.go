package web

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/when"
)

const maxParameter = 2048

// view is all the state of a page. It lives in the URL, so every view can be shared.
type view struct {
	// At is zero for the present.
	At   time.Time
	Page int
	query.Selection

	path   string
	values url.Values
}

func newView(path string) view {
	return view{path: path, values: url.Values{}, Selection: query.Selection{Selector: labels.Everything()}}
}

// parseView sets aside what it cannot read, and says so.
func parseView(u *url.URL, now time.Time) (q view, problems []string) {
	q = newView(u.EscapedPath())
	given := u.Query()
	for _, key := range []string{"selector", "name", "by", "state", "at", "page", "window"} {
		if text := strings.TrimSpace(given.Get(key)); len(text) > maxParameter {
			problems = append(problems, fmt.Sprintf("The %s is longer than %d bytes, and was ignored.", key, maxParameter))
		} else if text != "" {
			q.values.Set(key, text)
		}
	}
	q.NamePart = strings.ToLower(q.Get("name"))
	q.Page, _ = strconv.Atoi(q.Get("page")) // anything else is the first page
	if selector, err := labels.Parse(q.Get("selector")); err != nil {
		problems = append(problems, fmt.Sprintf("The selector was ignored: %v. Write one such as region=eu-west,carrier!=lte.", err))
	} else {
		q.Selector = selector
	}
	if err := q.readTime(now); err != nil {
		problems = append(problems, fmt.Sprintf("Showing the present, because %v.", err))
	}
	return q, problems
}

// readTime also pins a time such as "2h", so that the page's links stay at one instant.
func (q *view) readTime(now time.Time) error {
	text := q.Get("at")
	if text == "" {
		return nil
	}
	at, err := when.Time(strings.TrimSuffix(strings.TrimSuffix(text, " UTC"), " ago"), now)
	switch {
	case err != nil:
		return err
	case at.After(now):
		return fmt.Errorf("%s is in the future", stamp(at))
	case at.Before(time.Unix(0, 0)):
		return fmt.Errorf("%s is before any history", stamp(at))
	case at.Equal(now):
		q.values.Del("at")
	default:
		q.At = at.Truncate(time.Second)
		q.values.Set("at", q.At.Format(time.RFC3339))
	}
	return nil
}

// Past reports whether the page shows an earlier time.
func (q view) Past() bool { return !q.At.IsZero() }

// Get returns a parameter.
func (q view) Get(key string) string { return q.values.Get(key) }

// Filtered reports whether some clusters may be left out.
func (q view) Filtered() bool { return q.NamePart != "" || q.ByLabels() }

// With returns the address of this view's first page with keys set to values. An empty value removes its key.
func (q view) With(pairs ...string) string {
	values := url.Values{}
	maps.Copy(values, q.values)
	values.Del("page")
	for pair := range slices.Chunk(pairs, 2) {
		if values.Set(pair[0], pair[1]); pair[1] == "" {
			values.Del(pair[0])
		}
	}
	return strings.TrimSuffix(q.path+"?"+values.Encode(), "?")
}

// On returns a view of another path at the same time.
func (q view) On(path string) view {
	other := newView(path)
	other.At = q.At
	if q.Past() {
		other.values.Set("at", q.Get("at"))
	}
	return other
}

// Link returns the address of a cluster's page at the same time.
func (q view) Link(name string) string { return q.On("/clusters/" + url.PathEscape(name)).With() }

// Moved returns the address of this view at another time: the first whole second that includes it.
func (q view) Moved(to time.Time) string {
	if to = ceilSecond(to); to.After(time.Now()) {
		return q.With("at", "")
	}
	return q.With("at", to.Format(time.RFC3339))
}

func ceilSecond(t time.Time) time.Time { return t.Add(time.Second - 1).Truncate(time.Second).UTC() }

type link struct{ Text, URL string }

// Steps returns the links of the time control.
func (q view) Steps() (steps []link) {
	for _, text := range []string{"1d", "1h", "10m", "1m"} {
		d, _ := when.Duration(text) // they are all valid
		if !q.Past() {
			steps = append(steps, link{"−" + text, q.With("at", text)})
			continue
		}
		steps = slices.Insert(steps, len(steps)/2, link{"−" + text, q.Moved(q.At.Add(-d))}, link{"+" + text, q.Moved(q.At.Add(d))})
	}
	return steps
}
