package api

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/store/streams"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestBadRequestsAreRefusedBeforeAnythingIsRead(t *testing.T) {
	server := New(Config{Shards: []Shard{{Shard: streams.Shard{Name: "main"}}}})
	for request, want := range map[string]string{
		"GET /v1/clusters?labelselector=a":                  `400 "labelselector" is no parameter`,
		"GET /v1/groups?cluster=a":                          `400 "cluster" is no parameter`,
		"GET /v1/objects?kind=a&kind=b":                     "400 kind: given more than once",
		"GET /v1/objects?name=" + strings.Repeat("a", 5000): "400 name: longer than 4096",
		"GET /v1/clusters?limit=10001":                      "400 limit: must be a number",
		"GET /v1/clusters?continue=!":                       "400 continue: not a token",
		"GET /v1/history?type=helth":                        `400 type: "helth" is none of`,
		"GET /v1/report?from=2026-01-02&to=2026-01-01":      "400 the end, 2026-01-01T00:00:00Z, is before",
		"GET /v1/status?shard=east":                         `404 this hub does not serve shard "east", but main`,
		"GET /v1/nothing":                                   "404 no such path",
		"POST /v1/clusters":                                 "405 the API is read-only",
	} {
		method, target, _ := strings.Cut(request, " ")
		w := httptest.NewRecorder()
		server.ServeHTTP(w, httptest.NewRequest(method, target, nil))
		var refusal Error
		if err := json.Unmarshal(w.Body.Bytes(), &refusal); err != nil || !strings.HasPrefix(fmt.Sprint(w.Code, " ", refusal.Message), want) {
			t.Errorf("%.50s: %d %s, want %s", request, w.Code, w.Body, want)
		}
	}
}

func TestTheServerReadsWhatTheClientSpells(t *testing.T) {
	selector, _ := labels.Parse("region in (eu,us),!lte")
	sent := Query{
		Shards: []string{"east", "west"}, At: now, From: now.Add(-time.Hour), To: now.Add(time.Millisecond), NewestFirst: true, By: "region", Limit: 7,
		Selection: query.Selection{Cluster: "a.b", Selector: selector, Types: []events.EventType{events.TypeGap, events.TypeHealth}, Kind: "App", Namespace: "apps", Name: "a&b"},
	}
	request := httptest.NewRequest(http.MethodGet, "/?"+sent.values("since", "until").Encode(), nil)
	got, err := parseQuery(request, "cluster labelSelector type kind namespace name at since until order by limit")
	if err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v (%v), want %+v", got, err, sent)
	}
}

func TestATokenKeepsThePlaceAndTimeOfItsFirstPage(t *testing.T) {
	const token = `{"At":"2026-01-01T12:00:00Z","Shard":"main","Key":{"Cluster":"a","Item":"shop/till"}}`
	q := Query{At: now.Add(time.Minute), Continue: base64.RawURLEncoding.EncodeToString([]byte(token))}
	mark, err := q.resume()
	if err != nil || !q.At.Equal(now) || mark.Key.Item != "shop/till" || mark.token() != q.Continue {
		t.Errorf("got %+v at %s (%v)", mark, q.At, err)
	}
}

func TestAnAnswerIsAsFreshAsItsWorstShard(t *testing.T) {
	var meta Meta
	for _, c := range []struct {
		shard   string
		through time.Time
		stale   bool
	}{{"ahead", now.Add(time.Second), false}, {"just in time", now.Add(-control.StaleAfter), false}, {"late", now.Add(-control.StaleAfter - time.Millisecond), true}, {"fresh", now, true}} {
		if meta.add(c.shard, freshness(10, c.through, now)); meta.Stale != c.stale {
			t.Errorf("with %s, stale is %t", c.shard, meta.Stale)
		}
	}
	if meta.Seq != 40 || meta.Lag != 15_001 || meta.Shards["ahead"].Lag != 0 || !freshness(0, time.Time{}, now).Stale {
		t.Errorf("got %+v", meta)
	}
}

func TestAnItemIsAnEventWithItsShard(t *testing.T) {
	sent := &events.ObjectEvent{Header: events.Header{Seq: 3, Type: events.TypeObject, Time: now}, Message: `,"cause":`, AttemptedRevision: "r2", Uncounted: true}
	shard, got, err := DecodeItem(withShard("east", frameOf(sent).json))
	if err != nil || shard != "east" || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v of %s (%v)", got, shard, err)
	}
}
