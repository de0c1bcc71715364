package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/query"
	"github.com/fleetstream/fleetstream/internal/query/availability"
)

// reporter is one run of the report command.
type reporter struct {
	*app
	query     api.Query
	in        files
	allShards bool
	output    format
}

func (a *app) reportCommand() *cobra.Command {
	r := &reporter{app: a, in: files{folded: true}}
	cmd := &cobra.Command{
		Use:   "report [NAME]",
		Short: "Add up each cluster's time up, down, cut off, unknown and in maintenance",
		Long: `Add up each cluster's time in a window: up, down, cut off (silent, but backfill shows that it was
up), unknown and in maintenance. Availability is (up + cut off) / (up + cut off + down + silent), where
silent is the unknown time in which a cluster was silent and no backfill tells why.

With -f it folds files, and needs no server.`,
		Example: `  fleetstream report --from 30d
  fleetstream report --from 2026-01-01 --to 2026-02-01 --by region -o csv
  fleetstream report --condition Healthy --hours "Mon-Sat 08:00-20:00" --timezone Europe/Berlin --target 99.9
  fleetstream report -f log.jsonl -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if r.query.Cluster, err = clusterArg(args); err != nil {
				return err
			}
			return r.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.Var(timeFlag(&r.query.From), "from", "start of the window (default: the oldest kept time)")
	flags.Var(timeFlag(&r.query.To), "to", "end of the window (default: log time)")
	flags.StringVar(&r.query.By, "by", "", "add up the clusters that have the same value of `LABEL`")
	term := func(name, usage string) {
		flags.Func(name, usage, func(text string) error { return r.query.SetTerm(name, text) })
	}
	term("condition", "report on the condition of this `TYPE` (default Ready)")
	term("silence", "what silence counts as where no backfill explains it: `down|unknown` (default down)")
	term("hours", "count only these `HOURS`, such as \"Mon-Sat 08:00-20:00\", or those in a site's annotation hours")
	term("timezone", "`ZONE` of --hours, unless a site has the annotation timezone (default UTC)")
	term("target", "show who missed this `PERCENT`, and the error budget left")
	r.in.addFlags(cmd)
	addSelector(cmd, &r.query.Selector)
	addAllShards(cmd, &r.allShards)
	addOutput(cmd, &r.output, string(formatCSV))
	return cmd
}

func (r *reporter) run(ctx context.Context) error {
	switch q := r.query; {
	case !q.To.IsZero() && !q.From.Before(q.To):
		return misusef("--to must be after --from")
	case q.By != "" && len(validation.IsQualifiedName(q.By)) > 0:
		return misusef("--by %q is not the name of a label", q.By)
	case q.Terms.Zone != nil && q.Terms.Hours.String() == "":
		return misusef("--timezone is that of --hours, so it needs them; --from and --to take a zone of their own")
	case r.in.checkUnused() != nil:
		return r.in.checkUnused()
	case len(r.in.paths) > 0:
		result, err := r.fromFiles(ctx)
		if err != nil {
			return err
		}
		return errors.Join(r.print(result), r.in.result())
	}
	result, err := r.fromHub(ctx)
	if err != nil {
		return err
	}
	return r.print(result)
}

func (r *reporter) fromHub(ctx context.Context) (availability.Result, error) {
	hub, err := r.apiClient()
	if err != nil {
		return availability.Result{}, err
	}
	r.query.Shards = r.apiShards(r.allShards)
	answer, err := hub.Report(ctx, r.query)
	r.warnLagging(answer.Meta)
	return answer.Result, err
}

func (r *reporter) fromFiles(ctx context.Context) (availability.Result, error) {
	q, recorder := r.query, availability.Recorder{Until: r.query.To, Condition: r.query.Terms.Condition}
	window, err := r.in.fold(ctx, r.app, q.To, func(e events.Event) {
		if cluster := e.Head().Cluster; q.Cluster == "" || cluster == "" || cluster == q.Cluster {
			recorder.Take(e)
		}
	})
	if err != nil {
		return availability.Result{}, err
	}
	if r.noteBeyond(q.From, window.To); !q.From.IsZero() {
		window.From = q.From
	}
	window.To = query.Later(window.From, window.To)
	report := q.NewReport()
	recorder.AddTo(report, window)
	return report.Result(window), nil
}
