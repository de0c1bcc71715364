package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/access/auth"
	"github.com/fleetstream/fleetstream/internal/agent"
	"github.com/fleetstream/fleetstream/internal/ingest/outbox"
)

const usage = `Report the health of one Kubernetes cluster to a fleetstream hub.

Usage:
  fleetstream-agent --nats tls://hub.example.com:4222 --creds shop-12.creds --watch deployments

Each flag is also an environment variable: --outbox-size is FLEETSTREAM_OUTBOX_SIZE.

Flags:
`

// misuse is an error in what was asked for, as opposed to one in doing it.
type misuse struct{ error }

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }

type options struct {
	agent.Config
	kubeconfig string
	context    string
	size       string
	watch      []string
	version    bool
}

func (o *options) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("fleetstream-agent", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.StringVar(&o.Cluster, "cluster", "", "this cluster's `name` (default: the one in --creds)")
	f.StringVar(&o.Hub.URL, "nats", nats.DefaultURL, "the hub's `URL`: nats://, tls://, ws:// or wss://")
	f.StringVar(&o.Hub.Creds, "creds", "", "credentials `file`, from fleetstream enroll")
	f.StringVar(&o.Hub.CA, "ca", "", "`file` of the certificates that sign the hub's (default: the system's)")
	f.StringVar(&o.Hub.Shard, "shard", "", "`name` of the shard that the cluster lives in (default: the one in --creds, or main)")
	f.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: the pod's service account)")
	f.StringVar(&o.context, "context", "", "`name` of the kubeconfig's context (default: its current one)")
	f.StringVar(&o.Data, "data", "/var/lib/fleetstream-agent", "`folder` of the outbox")
	f.StringVar(&o.size, "outbox-size", "64MiB", "greatest `size` of the outbox")
	f.DurationVar(&o.Interval, "interval", outbox.DefaultInterval, "time between probes")
	f.StringArrayVar(&o.watch, "watch", nil, "also report the conditions of this `resource`; repeat it, or use commas")
	f.BoolVar(&o.Requests, "requests", false, "report what the pods of each node request")
	f.StringVar(&o.HTTP, "http", "", "serve /healthz at this `address` (default: listen nowhere)")
	f.BoolVar(&o.version, "version", false, "print the version")
	return f
}

// parse reads the arguments, and then the environment for flags that they do not set.
func parse(flags *pflag.FlagSet, args []string, getenv func(string) string) error {
	err := flags.Parse(args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return err
	case err != nil:
		return misuse{err}
	case flags.NArg() > 0:
		return misusef("unexpected argument %q", flags.Arg(0))
	}
	flags.VisitAll(func(f *pflag.Flag) {
		name := "FLEETSTREAM_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := strings.TrimSpace(getenv(name)); value != "" && !f.Changed && f.Name != "version" {
			if invalid := flags.Set(f.Name, value); invalid != nil {
				err = misusef("%s: %w", name, invalid)
			}
		}
	})
	return err
}

func (o *options) config() (agent.Config, error) {
	for _, step := range []func() error{o.checkValues, o.readWatch, o.readCluster, o.readKubeconfig} {
		if err := step(); err != nil {
			return agent.Config{}, err
		}
	}
	return o.Config, nil
}

func (o *options) checkValues() error {
	size, err := humanize.ParseBytes(o.size)
	if err != nil || size < outbox.MinBytes || size > 1<<40 {
		return misusef("--outbox-size: %q must be a size from 64KiB to 1TiB, such as 64MiB", o.size)
	}
	o.OutboxSize = int64(size)
	if o.Interval < 10*time.Millisecond {
		return misusef("--interval must be 10ms or more")
	}
	if _, _, err := net.SplitHostPort(o.HTTP); o.HTTP != "" && err != nil {
		return misusef("--http: %q must be HOST:PORT or :PORT", o.HTTP)
	}
	if o.Data == "" {
		return misusef("--data must name a folder")
	}
	return nil
}

func (o *options) readWatch() error {
	separator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	for _, text := range strings.FieldsFunc(strings.Join(o.watch, ","), separator) {
		name, err := agent.ParseResourceName(text)
		if err != nil {
			return misusef("--watch: %w", err)
		}
		o.Watch = append(o.Watch, name)
	}
	return nil
}

// readCluster refuses credentials that do not fit the flags: the hub would refuse every entry,
// and the outbox would set them all aside.
func (o *options) readCluster() error {
	var holder auth.Identity
	if o.Hub.Creds != "" {
		creds, err := auth.ReadCredentials(o.Hub.Creds)
		if err != nil {
			return err
		}
		holder = auth.Claimed(creds.JWT)
	}
	if o.Cluster == "" && holder.Role == auth.Site {
		o.Cluster = holder.Name
	}
	if o.Cluster == "" {
		return misusef("--cluster is required, unless --creds is a site's")
	}
	o.Hub.Shard = cmp.Or(o.Hub.Shard, holder.Shard, events.DefaultShard)
	if err := cmp.Or(events.ValidateClusterName(o.Cluster), events.ValidateShardName(o.Hub.Shard)); err != nil {
		return misusef("--%w", err)
	}
	if err := holder.MayReport(o.Hub.Shard, o.Cluster); err != nil {
		return misusef("--creds: %w", err)
	}
	return nil
}

func (o *options) readKubeconfig() (err error) {
	if o.kubeconfig != "" {
		file := &clientcmd.ClientConfigLoadingRules{ExplicitPath: o.kubeconfig}
		o.Kube, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(file, &clientcmd.ConfigOverrides{CurrentContext: o.context}).ClientConfig()
	} else if o.context != "" {
		return misusef("--context needs --kubeconfig")
	} else if o.Kube, err = rest.InClusterConfig(); errors.Is(err, rest.ErrNotInCluster) {
		return misusef("--kubeconfig is required outside a pod")
	}
	if clientcmd.IsEmptyConfig(err) {
		return fmt.Errorf("%s has no current context that names a server; give --context", o.kubeconfig)
	}
	if err != nil {
		return fmt.Errorf("read the Kubernetes configuration: %w", err)
	}
	return nil
}
