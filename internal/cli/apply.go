package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/fleetstream/fleetstream/events"
)

// applying is one run of apply.
type applying struct {
	*app
	paths, annotate    []string
	dryRun, prune, yes bool
}

func (a *app) applyCommand() *cobra.Command {
	run := &applying{app: a}
	cmd := &cobra.Command{
		Use:   "apply -f DIR",
		Short: "Make policies, groups, windows and registrations match some files",
		Long: `Make policies, groups, windows and registrations match some files. Only what differs is sent.

A folder gives every .yaml, .yml, .json, .jsonl and .csv file beneath it that is not hidden. A CSV file is
that of 'enroll': it sets each site's labels and annotations, and touches no key. One bad file applies nothing.`,
		Example: "  fleetstream apply -f fleet/ --prune --dry-run\n  fleetstream apply -f sites.csv --annotate town",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return run.apply(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&run.paths, "file", "f", nil, "folder or file; - is standard input (repeatable)")
	flags.BoolVar(&run.dryRun, "dry-run", false, "show the differences, and change nothing")
	flags.BoolVar(&run.prune, "prune", false, "delete the policies, groups and windows that no file has; never a cluster")
	addAnnotate(cmd, &run.annotate)
	addYes(cmd, &run.yes)
	_ = cmd.MarkFlagRequired("file") // the flag exists
	return cmd
}

func (run *applying) apply(ctx context.Context) error {
	wanted, err := run.read()
	if err != nil {
		return err
	}
	if len(wanted) == 0 {
		return errors.New("the files declare nothing, so nothing was applied")
	}
	held, err := run.held(ctx, wanted)
	if err != nil {
		return err
	}
	steps := plan(wanted, held, run.prune)
	if err := run.check(ctx, steps); err != nil {
		return err
	}
	if !run.dryRun {
		entries := make([]events.Payload, len(steps))
		for i, s := range steps {
			entries[i] = s.entry
		}
		if err := run.publishAndWait(ctx, entries...); err != nil {
			return fmt.Errorf("%w; apply again to do what is left", err)
		}
	}
	return run.show(steps)
}

// check refuses steps that are not the holder's to take, and points out selectors that may be slips.
func (run *applying) check(ctx context.Context, steps []step) (err error) {
	var selecting []step
	for _, s := range steps {
		_, encoding := events.Msgpack.EncodePayload(s.entry)
		if err := errors.Join(encoding, run.holder.MayPublish(run.shards[0], events.Entry{Payload: s.entry})); err != nil {
			return fmt.Errorf("%s: %w; nothing was applied", s.key, err)
		}
		if s.after != nil && s.key.kind != "cluster" {
			selecting = append(selecting, s)
		}
	}
	if len(selecting) == 0 {
		return nil
	}
	fleet, err := run.fleet(ctx)
	if err != nil {
		return err
	}
	fleet = fleet.after(steps)
	var doubts []string
	for _, s := range selecting {
		matched, doubt := fleet.reachOf(s.after)
		run.notef("%s: %s matched, of %d", s.key, counted(matched, "cluster", "clusters"), len(fleet))
		if doubt != "" {
			doubts = append(doubts, s.key.String()+": "+doubt)
		}
	}
	return run.confirm(strings.Join(doubts, "; "), run.yes || run.dryRun)
}

// reachOf is reach for a policy or a group too. For those, no selector is the usual way to mean every cluster.
func (fleet labelled) reachOf(setting events.Payload) (matched int, doubt string) {
	var selector string
	switch p := setting.(type) {
	case *events.Maintenance:
		return fleet.reach(*p)
	case *events.Policy:
		selector = p.Selector
	case *events.Group:
		selector = p.Selector
	}
	if selector == "" {
		return len(fleet), ""
	}
	return fleet.reach(events.Maintenance{Selector: &selector})
}

// after returns the fleet, in no order, as some steps leave it.
func (fleet labelled) after(steps []step) (next labelled) {
	byName := map[string]labels.Set{}
	for _, c := range fleet {
		byName[c.Cluster] = c.Labels
	}
	for _, s := range steps {
		if r, ok := s.after.(*events.Register); ok {
			byName[r.Cluster] = r.Labels
		}
	}
	for name, set := range byName {
		next = append(next, events.Register{Cluster: name, Labels: set})
	}
	return next
}

func (run *applying) show(steps []step) error {
	for _, s := range steps {
		if !run.dryRun {
			fmt.Fprintln(run.stdout, printable(s.key.String()), s.verb())
			continue
		}
		fmt.Fprintln(run.stdout, printable(s.key.String()), "would be", s.verb())
		diff, err := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: yamlLines(s.before), B: yamlLines(s.after), Context: 3})
		if err != nil {
			return err
		}
		for line := range strings.Lines(diff) {
			fmt.Fprintln(run.stdout, printable(strings.TrimSuffix(line, "\n")))
		}
	}
	if len(steps) == 0 {
		run.notef("nothing differs")
	}
	return nil
}

func yamlLines(p events.Payload) []string {
	if p == nil {
		return nil
	}
	text, _ := yaml.Marshal(p) // it was decoded from an entry
	return difflib.SplitLines(strings.TrimSuffix(string(text), "\n"))
}
