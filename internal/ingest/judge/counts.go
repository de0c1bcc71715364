package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetstream/fleetstream/events"
)

// readCounts compares counts such as readyReplicas with the totals that go with them.
func (p part) readCounts(o *object) verdict {
	var found []verdict
	for name, field := range p.fields() {
		words := wordsOf(name)
		at := slices.IndexFunc(words, func(word string) bool { return word == "ready" || word == "available" })
		if at < 0 || len(words) > 3 || slices.ContainsFunc(words, isDenial) {
			continue
		}
		noun := strings.TrimPrefix(strings.Join(slices.Delete(words, at, at+1), ""), "updated")
		if have, want, ok := p.countOf(field, noun, o); ok {
			found = append(found, tally(have, want, noun))
		}
	}
	if missing := p.at("unavailableReplicas").count(); missing > 0 {
		found = append(found, failing("NotReady", fmt.Sprintf("%d replicas unavailable", missing)))
	}
	v := worst(found...)
	updated, ok := p.at("updatedReplicas").number()
	if total := p.at("replicas").count(); ok && updated < total && v.Status == events.True {
		return unknown(reasonRollingOut, fmt.Sprintf("%d of %d replicas updated", updated, total))
	}
	return v
}

// countOf reads a count and finds its total. Only what is asked for can be short: that few of the
// addresses in a pool are available is no fault, so a noun needs a total that says "desired", or a
// name that we know.
func (p part) countOf(field value, noun string, o *object) (have, want int64, ok bool) {
	if before, after, isRatio := strings.Cut(field.text(), "/"); isRatio {
		have, haveOK := value{before}.number()
		want, wantOK := value{after}.number()
		return have, want, haveOK && wantOK
	}
	if have, ok = field.number(); !ok {
		return 0, 0, false
	}
	totals := []value{p.at("desired" + noun), p.at("expected" + noun)}
	switch {
	case noun == "" || noun == "number" || noun == "count":
		totals = append(totals, p.at("desiredNumberScheduled"), p.at("size"), p.at("replicas"))
	case oneOf(noun, "replicas", "instances", "members", "nodes", "pods", "machines", "workers", "servers", "brokers", "shards"):
		if p.path == "" {
			totals = append(totals, o.spec.at(noun))
		}
		totals = append(totals, p.at(noun), p.at("total"+noun))
	}
	for _, total := range totals {
		if want, ok = total.number(); ok {
			return have, want, want > 0 || o.spec.at("replicas").is("0")
		}
	}
	return 0, 0, false
}

func tally(have, want int64, noun string) verdict {
	if noun == "number" || noun == "count" {
		noun = ""
	}
	message := fmt.Sprintf("%d of %d %s ready", have, want, cmp.Or(noun, "replicas"))
	if have < want {
		return failing("NotReady", message)
	}
	return working("Ready", message)
}
