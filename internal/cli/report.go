package cli

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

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
up), unknown and in maintenance. Availability is (up + cut off) / (up + cut off + down).

With -f it folds files, and needs no server.`,
		Example: `  fleetstream report --from 30d
  fleetstream report --from 2026-01-01 --to 2026-02-01 --by region -o csv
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

// report is the JSON of the command.
type report struct {
	availability.Span
	Items []availability.Row `json:"items"`
}

func (r *reporter) fromHub(ctx context.Context) (report, error) {
	hub, err := r.apiClient()
	if err != nil {
		return report{}, err
	}
	r.query.Shards = r.apiShards(r.allShards)
	answer, err := hub.Report(ctx, r.query)
	r.warnLagging(answer.Meta)
	return report{answer.Span, answer.Items}, err
}

func (r *reporter) fromFiles(ctx context.Context) (report, error) {
	q, recorder := r.query, availability.Recorder{Until: r.query.To}
	window, err := r.in.fold(ctx, r.app, q.To, func(e events.Event) {
		if cluster := e.Head().Cluster; q.Cluster == "" || cluster == "" || cluster == q.Cluster {
			recorder.Take(e)
		}
	})
	if err != nil {
		return report{}, err
	}
	if r.noteBeyond(q.From, window.To); !q.From.IsZero() {
		window.From = q.From
	}
	window.To = query.Later(window.From, window.To)
	rows := availability.Report{By: q.By, Selection: q.Selection}
	recorder.AddTo(&rows, window)
	return report{window, rows.Rows()}, nil
}

func (r *reporter) print(result report) error {
	r.noteBeyond(r.query.To, result.To)
	switch {
	case r.query.Cluster != "" && len(result.Items) == 0:
		return fmt.Errorf("cluster %q not found from %s to %s", r.query.Cluster, stamp(result.From), stamp(result.To))
	case r.output == formatJSON:
		return printJSON(r.stdout, result)
	case r.output == formatCSV:
		return printReportCSV(r.stdout, r.query.By, result.Items)
	case len(result.Items) == 0:
		r.notef("No clusters found from %s to %s.", stamp(result.From), stamp(result.To))
		return nil
	}
	r.notef("from %s to %s", stamp(result.From), stamp(result.To))
	t := newTable(r.stdout, strings.Fields(strings.ToUpper(strings.Join(leadHeadings(r.query.By), " "))+" UP DOWN CUT-OFF UNKNOWN MAINTENANCE OUTAGES AVAILABILITY")...)
	for _, row := range result.Items {
		t.row(reportCells(row, span, percentage)...)
	}
	return t.Flush()
}

func leadHeadings(by string) []string {
	if by == "" {
		return []string{"cluster"}
	}
	return []string{by, "clusters"}
}

func reportCells(row availability.Row, length func(availability.Millis) string, share func(float64) string) []string {
	cells := []string{row.Key()}
	if row.Value != nil {
		cells = append(cells, strconv.Itoa(row.Clusters))
	}
	cells = append(cells, length(row.Up), length(row.Down), length(row.CutOff), length(row.Unknown), length(row.Maintenance), strconv.Itoa(row.Outages), "")
	if row.Availability != nil {
		cells[len(cells)-1] = share(*row.Availability)
	}
	return cells
}

// percentage rounds down, so that only a cluster that was never down has 100%.
func percentage(share float64) string {
	return strconv.FormatFloat(math.Floor(share*100_000+1e-9)/1000, 'f', 3, 64) + "%"
}

func printReportCSV(w io.Writer, by string, rows []availability.Row) error {
	records := [][]string{append(leadHeadings(by), "upSeconds", "downSeconds", "cutOffSeconds", "unknownSeconds", "maintenanceSeconds", "outages", "availability")}
	for _, row := range rows {
		records = append(records, reportCells(row, availability.Millis.String, func(share float64) string { return strconv.FormatFloat(share, 'f', -1, 64) }))
	}
	for _, record := range records {
		record[0] = inert(record[0])
	}
	return csv.NewWriter(w).WriteAll(records)
}
