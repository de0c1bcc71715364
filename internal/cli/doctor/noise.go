package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/fleetstream/fleetstream/internal/control"
)

// noisy is more than the first sync of all but the largest clusters.
const noisy = 32 << 20

func (e *examination) noise(ctx context.Context) {
	loads, err := control.GetNoisiest.Ask(ctx, e.shard.JS.Conn(), e.shard.Name, control.None{})
	if err != nil || len(loads) == 0 {
		return // the check of lag has said that no hub answers
	}
	var sites []string
	for _, load := range loads {
		sites = append(sites, fmt.Sprintf("%s (%s)", load.Cluster, humanize.IBytes(load.Bytes)))
	}
	e.note("noise", loads[0].Bytes > noisy, Warn, "the noisiest sites of the last minutes are "+strings.Join(sites, ", "),
		"see what keeps changing with 'fleetstream watch "+loads[0].Cluster+"', and mend or revoke the site")
}
