package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/internal/control"
)

// labelled is the names and labels of a shard's clusters, by name.
type labelled []events.Register

func (a *app) fleet(ctx context.Context) (fleet labelled, _ error) {
	c, err := a.client()
	if err != nil {
		return nil, err
	}
	_, _ = ask(ctx, c, control.GetStatus, control.None{}) // only to let the fold catch up, if a hub runs
	state, err := c.State(ctx, "", events.TypeHealth)
	if err != nil {
		return nil, fmt.Errorf("look for the clusters that match: %w", err)
	}
	for _, e := range state.Events {
		fleet = append(fleet, events.Register{Cluster: e.Head().Cluster, Labels: e.(*events.HealthEvent).Labels})
	}
	slices.SortFunc(fleet, func(a, b events.Register) int { return strings.Compare(a.Cluster, b.Cluster) })
	return fleet, nil
}

func (fleet labelled) matching(selector labels.Selector) labelled {
	return slices.DeleteFunc(slices.Clone(fleet), func(c events.Register) bool { return !selector.Matches(labels.Set(c.Labels)) })
}

// reach returns how many clusters a valid window covers, and why that may be a slip.
func (fleet labelled) reach(window events.Maintenance) (matched int, doubt string) {
	if window.Selector != nil {
		selector, _ := labels.Parse(*window.Selector) // it is valid
		matched = len(fleet.matching(selector))
		return matched, doubtOf(selector, matched)
	}
	if !slices.ContainsFunc(fleet, func(c events.Register) bool { return c.Cluster == window.Cluster }) {
		return 0, fmt.Sprintf("cluster %q not found in this shard", window.Cluster)
	}
	return 1, ""
}

func (a *app) noteMatches(matched, of int) {
	a.notef("%s matched, of %d", counted(matched, "cluster", "clusters"), of)
}

// doubtOf returns why a selector may be a slip, or "".
func doubtOf(selector labels.Selector, matched int) string {
	switch {
	case selector.Empty():
		return "the selector is empty, so it covers every cluster"
	case matched == 0:
		return fmt.Sprintf("the selector %q matches no cluster", selector)
	}
	return ""
}

func addYes(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "on a terminal, do not ask about a selector that is empty or matches nothing")
}

// confirm warns of a doubt, if there is one, and asks a person at a terminal whether to go on.
func (a *app) confirm(doubt string, yes bool) error {
	if doubt == "" {
		return nil
	}
	a.notef("warning: %s", doubt)
	if in, ok := a.stdin.(io.Writer); yes || !ok || !isTerminal(in) || !isTerminal(a.stderr) {
		return nil
	}
	fmt.Fprint(a.stderr, "Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // the end of the input is no yes
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-a.command.Context().Done():
	}
	return errors.New("nothing was changed")
}
