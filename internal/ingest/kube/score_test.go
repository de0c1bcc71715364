package kube

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"testing"

	"github.com/fleetstream/fleetstream/events"
)

// score counts the verdicts on one set of labelled objects.
type score struct{ all, right, unwell, green int }

// add reports whether the verdict fits the label: Progressing allows anything but True.
func (s *score) add(label string, got events.Status) bool {
	right := (label == "Healthy") == (got == events.True) && (label != "Degraded" || got == events.False)
	s.all++
	if right {
		s.right++
	}
	if label != "Healthy" {
		s.unwell++
		if got == events.True {
			s.green++
		}
	}
	return right
}

// TestLabelledObjects scores the verdicts on objects that other projects have labelled.
func TestLabelledObjects(t *testing.T) {
	text, err := os.ReadFile("../../../../shared/objects/labelled.jsonl")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("other projects' objects are not here")
	}
	scores := map[string]*score{"common": {}, "other": {}}
	for line := range bytes.Lines(text) {
		var labelled struct {
			Set, Want, Source string
			Object            json.RawMessage
		}
		var kind Type
		if err := errors.Join(json.Unmarshal(line, &labelled), json.Unmarshal(labelled.Object, &kind)); err != nil {
			t.Fatal(err)
		}
		object, err := Object(kind, labelled.Object, nil)
		if err != nil {
			t.Fatalf("%s: %v", labelled.Source, err)
		}
		if !scores[labelled.Set].add(labelled.Want, object.Verdict.Status) {
			t.Logf("%s is %s, not %.120v", labelled.Source, labelled.Want, *object.Verdict)
		}
	}
	for set, limit := range map[string]struct{ right, green int }{"common": {90, 5}, "other": {85, 8}} {
		s := scores[set]
		t.Logf("%s: %d of %d right, %d of %d unwell ones green", set, s.right, s.all, s.green, s.unwell)
		if s.all == 0 || 100*s.right < limit.right*s.all || 100*s.green > limit.green*s.unwell {
			t.Errorf("%s needs %d%% right and at most %d%% green", set, limit.right, limit.green)
		}
	}
}
