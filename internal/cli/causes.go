package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/api"
	"github.com/fleetstream/fleetstream/internal/query/causes"
)

// inquiry is one run of the causes command.
type inquiry struct {
	*app
	query     api.Query
	in        files
	allShards bool
	output    format
}

// findings is the JSON of the command.
type findings struct {
	At    time.Time      `json:"at,omitzero"`
	Items []causes.Cause `json:"items"`
}

func (a *app) causesCommand() *cobra.Command {
	q := &inquiry{app: a, in: files{folded: true}}
	cmd := &cobra.Command{
		Use:   "causes [CAUSE]",
		Short: "List what is wrong with the fleet, largest first, and what its clusters have in common",
		Long: `List what is wrong with the fleet, largest first, leaving out clusters in maintenance. Name a cause to list its clusters.

IN COMMON is the labels, version or revision that best tell a cause's clusters from the rest. It is
a correlation, and empty if chance would explain it. With -f it folds files, and needs no server.`,
		Example: `  fleetstream causes
  fleetstream causes --since 12h -l region=north
  fleetstream causes HelmRelease/apps/pos --at "2026-03-02 09:00"
  fleetstream causes -f log.jsonl -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				q.query.Cause = args[0]
			}
			return q.run(cmd.Context())
		},
	}
	cmd.Flags().Var(timeFlag(&q.query.At), "at", "show the causes at this time, such as 2h (ago), a date or RFC 3339")
	cmd.Flags().Var(timeFlag(&q.query.From), "since", "show what broke from this time on, also if it has ended")
	q.in.addFlags(cmd)
	addSelector(cmd, &q.query.Selector)
	addAllShards(cmd, &q.allShards)
	addOutput(cmd, &q.output, string(formatCSV))
	return cmd
}

func (q *inquiry) run(ctx context.Context) error {
	if !q.query.At.IsZero() && q.query.At.Before(q.query.From) {
		return misusef("--at must be after --since")
	}
	if err := q.in.checkUnused(); err != nil {
		return err
	}
	find := q.fromHub
	if len(q.in.paths) > 0 {
		find = q.fromFiles
	}
	found, err := find(ctx)
	if err != nil {
		return err
	}
	q.noteBeyond(q.query.At, found.At)
	return errors.Join(q.print(found), q.in.result())
}

func (q *inquiry) fromHub(ctx context.Context) (findings, error) {
	hub, err := q.apiClient()
	if err != nil {
		return findings{}, err
	}
	q.query.Shards = q.apiShards(q.allShards)
	answer, err := hub.Causes(ctx, q.query)
	q.warnLagging(answer.Meta)
	return findings{answer.At, answer.Items}, err
}

func (q *inquiry) fromFiles(ctx context.Context) (findings, error) {
	survey := causes.Survey{Selection: q.query.Selection, Since: q.query.From}
	covered, err := q.in.fold(ctx, q.app, q.query.At, func(e events.Event) {
		if q.query.At.IsZero() || !e.Head().Time.After(q.query.At) {
			survey.Take("", e)
		}
	})
	if err == nil && !q.query.At.IsZero() && q.query.At.Before(covered.From) {
		err = fmt.Errorf("%s is before the first entry, which is from %s", stamp(q.query.At), stamp(covered.From))
	}
	survey.Now = covered.To
	return findings{covered.To, causes.Narrow(survey.Causes(), q.query.Cause)}, err
}

func (q *inquiry) print(found findings) error {
	switch {
	case q.query.Cause != "" && len(found.Items) == 0:
		return fmt.Errorf("no cluster has the cause %q; 'fleetstream causes' lists them", q.query.Cause)
	case q.output == formatJSON:
		return printJSON(q.stdout, found)
	case len(found.Items) == 0 && q.output != formatCSV:
		q.notef("No causes found.")
		return nil
	}
	clock := request{at: found.At, output: q.output}
	if q.query.Cause != "" {
		return q.printMembers(clock, found.Items)
	}
	t := newGrid(q.stdout, q.output, q.cells("ENDED", "CAUSE", "REASON", "CLUSTERS", "SINCE", "IN COMMON")...)
	for _, c := range found.Items {
		t.row(q.cells(strconv.Itoa(c.Ended), c.Cause, c.Reason, strconv.Itoa(c.Clusters), clock.age(c.Since), c.InCommon())...)
	}
	return t.Flush()
}

func (q *inquiry) printMembers(clock request, found []causes.Cause) error {
	t := newGrid(q.stdout, q.output, q.cells("ENDED", "CLUSTER", "REASON", "REVISION", "SINCE", "MESSAGE")...)
	for _, c := range found {
		for _, m := range c.Members {
			t.row(q.cells(strconv.FormatBool(m.Ended), m.Cluster, m.Reason, m.Revision, clock.age(m.Since), m.Message)...)
		}
	}
	return t.Flush()
}

// cells puts ended before the last cell, if the question is one in which a cause can have ended.
func (q *inquiry) cells(ended string, cells ...string) []string {
	if last := len(cells) - 1; !q.query.From.IsZero() {
		return append(cells[:last:last], ended, cells[last])
	}
	return cells
}
