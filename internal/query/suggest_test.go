package query_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fleetstream/fleetstream/internal/query"
)

func TestOneClusterDoesNotChooseTheRegionKey(t *testing.T) {
	var clusters []*query.Cluster
	for _, key := range []string{"tier", "example.org/region", "region", "region"} {
		clusters = append(clusters, &query.Cluster{Name: fmt.Sprint(len(clusters)), Labels: query.LabelsOf(map[string]string{key: "north"})})
	}
	if got := query.RegionKey(slices.Values(clusters)); got != "region" {
		t.Errorf("the key is %q", got)
	}
	if got := query.RegionKey(slices.Values(clusters[:1])); got != "" {
		t.Errorf("without a region, the key is %q", got)
	}
}
