//go:build real

package agent_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/test/harness"
)

// startSite returns a control plane, and a kubeconfig with exactly the rights of the shipped manifest.
func startSite(t testing.TB) (*harness.Kube, string) {
	t.Helper()
	k := harness.StartKube(t)
	k.Kubectl("apply", "--validate=false", "--filename", filepath.Join(harness.Root(), "deploy", "agent-rbac.yaml"))
	return k, k.ServiceAccountKubeconfig("fleetstream", "fleetstream-agent")
}

func slice(service string, backends int) string {
	text := fmt.Sprintf(`---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: %[1]s-1, namespace: default, labels: {kubernetes.io/service-name: %[1]s}}
addressType: IPv4
ports: [{name: http, port: 8080}]
endpoints:
`, service)
	for i := range backends {
		text += fmt.Sprintf("- {addresses: [198.51.100.%d], nodeName: n1, conditions: {ready: true}, targetRef: {kind: Pod, namespace: default, name: %s-%[1]d}}\n", i+1, service)
	}
	return text
}

func node(name string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Node, metadata: {name: %s}}\n", name)
}

func pod(name, cpu string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: default},
 spec: {nodeName: n1, containers: [{name: app, image: app, resources: {requests: {cpu: %s}}}]}}
`, name, cpu)
}

func heartbeat(k *harness.Kube, name, at string) {
	k.Kubectl("patch", "node", name, "--subresource=status", "--patch", fmt.Sprintf(
		`{"status": {"allocatable": {"cpu": "4"}, "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": %q}]}}`, at))
}

// state describes, a line each, the cluster's services, objects and capacity at the hub.
func state(t testing.TB, c *client.Client) ([]string, error) {
	batch, err := c.State(t.Context(), cluster)
	var lines []string
	for _, e := range batch.Events {
		switch e := e.(type) {
		case *events.EndpointsEvent:
			lines = append(lines, fmt.Sprintf("service %s ready=%d", e.Service, e.Backends.Ready))
		case *events.ObjectEvent:
			lines = append(lines, fmt.Sprintf("%s %s %s/%s@%s", e.Kind, e.Name, e.Status, e.Reason, e.Revision))
		case *events.CapacityEvent:
			lines = append(lines, fmt.Sprintf("capacity nodes=%d cpu=%s/%s", e.ReadyNodes, e.Requested["cpu"], e.Allocatable["cpu"]))
		}
	}
	return lines, err
}

// awaitState waits until the hub has that line, or until it lacks it.
func awaitState(t testing.TB, c *client.Client, present bool, line string) {
	t.Helper()
	harness.Eventually(t, func() error {
		lines, err := state(t, c)
		if err == nil && slices.Contains(lines, line) != present {
			err = fmt.Errorf("want %q present=%t in %q", line, present, lines)
		}
		return err
	})
}

// awaitObject waits until the hub has an object of that name, or until it has none.
func awaitObject(t testing.TB, c *client.Client, present bool, name string) {
	t.Helper()
	harness.Eventually(t, func() error {
		batch, err := c.State(t.Context(), cluster, events.TypeObject)
		if err == nil && present != slices.ContainsFunc(batch.Events, func(e events.Event) bool { return e.(*events.ObjectEvent).Name == name }) {
			err = fmt.Errorf("want %s present=%t", name, present)
		}
		return err
	})
}
