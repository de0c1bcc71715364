package agent

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/control"
	"github.com/fleetstream/fleetstream/internal/retry"
)

// trustProbes is how many intervals at most pass between two requests for the hub's authorities: 10 minutes by default.
const trustProbes = 60

// followTrust learns the hub's certificate authorities until ctx ends, so that the hub can change to its next one.
func followTrust(ctx context.Context, cfg Config, hub *client.Client) {
	if hub.Site() == "" || cfg.Hub.CA != "" { // with --ca they are the user's to keep
		return
	}
	longest := trustProbes * min(cmp.Or(cfg.Interval, time.Second), 10*time.Second)
	for pause := rand.N(longest / trustProbes); retry.Sleep(ctx, pause) == nil; {
		if !hub.JetStream().Conn().IsConnected() {
			pause = longest / trustProbes
			continue
		}
		pause = longest/2 + rand.N(longest/2)
		if learned, err := learnTrust(ctx, cfg, hub); err != nil {
			cfg.Log.Debug().Err(err).Msg("cannot learn the hub's certificate authorities")
		} else if learned {
			cfg.Log.Info().Msg("learned the hub's certificate authorities")
			pause = longest / trustProbes // asking again tells the hub
		}
	}
}

func learnTrust(ctx context.Context, cfg Config, hub *client.Client) (learned bool, _ error) {
	creds, err := auth.ReadCredentials(cfg.Hub.Creds)
	if err != nil {
		return false, err
	}
	authorities, err := control.AskGateForTrust(ctx, hub.JetStream().Conn(), auth.Claimed(creds.JWT), creds.WithLearned(cfg.Hub.Learned).CA)
	if err != nil || len(authorities) == 0 {
		return false, err
	}
	return true, creds.Learn(cfg.Hub.Learned, authorities)
}
