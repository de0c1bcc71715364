package agent

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"
)

func TestAPageThatHasExpiredDoesNotCutTheListShort(t *testing.T) {
	const total = 120
	var expired atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		from, _ := strconv.Atoi(r.FormValue("continue"))
		if r.FormValue("watch") != "" {
			<-r.Context().Done()
			return
		}
		if from > 0 && !expired.Swap(true) {
			w.WriteHeader(http.StatusGone)
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`)
			return
		}
		var items []string
		next := ""
		for i := from; i < min(from+pageSize, total); i++ {
			items = append(items, fmt.Sprintf(`{"metadata": {"namespace": "shop", "name": "s%d"}}`, i))
		}
		if from+pageSize < total {
			next = fmt.Sprint(from + pageSize)
		}
		fmt.Fprintf(w, `{"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSliceList", "metadata": {"resourceVersion": "7", "continue": %q}, "items": [%s]}`, next, strings.Join(items, ","))
	}))
	defer server.Close()
	api, err := newAPIServer(fixed(&rest.Config{Host: server.URL}))
	must(t, err)

	f := newInformers(idleMirror(t), Config{Log: zerolog.Nop()}).slices
	listed, done := context.WithCancel(t.Context())
	f.apply = func(_, _ summary) { done() }
	f.start(t.Context(), api)
	<-listed.Done()
	f.stop()
	if len(f.held) != total || !expired.Load() {
		t.Errorf("holds %d of %d slices", len(f.held), total)
	}
}
