//go:build real

package agent_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetstream/fleetstream/events"
	"github.com/fleetstream/fleetstream/events/client"
	"github.com/fleetstream/fleetstream/test/harness"
)

const (
	kustomizations   = "kustomizations.kustomize.toolkit.fluxcd.io"
	kustomizationCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ` + kustomizations + `}
spec:
  group: kustomize.toolkit.fluxcd.io
  scope: Namespaced
  names: {plural: kustomizations, kind: Kustomization}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`
	kustomization = `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: default}
status: {lastAppliedRevision: abc123, conditions: [{type: Ready, status: "False", reason: BuildFailed}]}
`
	failedApps = "Kustomization apps False/BuildFailed@abc123"
)

// scene is one site and its hub. Its steps build on each other, so a control plane starts only once.
type scene struct {
	*testing.T
	kube  *harness.Kube
	hub   *client.Client
	link  *harness.Proxy
	args  []string
	agent *harness.Process
}

func TestRealAgent(t *testing.T) {
	h := harness.StartHub(t)
	k, kubeconfig := startSite(t)
	s := &scene{T: t, kube: k, hub: h.Client(), link: harness.StartProxy(t, h.Config.Listen)}
	s.args = []string{"--nats", "nats://" + s.link.Address(), "--kubeconfig", kubeconfig, "--data", t.TempDir(),
		"--interval", "500ms", "--requests", "--watch", "Deployment,ingresses", "--watch", kustomizations}
	quick := new(events.Duration(time.Second))
	harness.Publish(t, s.hub, events.Entry{Payload: &events.Policy{Name: "quick", SuccessThreshold: quick, FailureThreshold: quick}})

	s.stateArrives()
	s.aHeartbeatSendsNothing()
	s.aCRDComesAndGoes()
	s.aForbiddenResourceIsLoggedOnce()
	s.aStalledEtcdIsNamed()
	s.whatWentWhileTheAgentWasDownDisappears()
	s.anOutageBehindACutLinkIsBackfilled()
	s.aWrongTokenIsNamedUntilItsFileIsReplaced()
}

func (s *scene) stateArrives() {
	s.kube.Apply(slice("web", 2) + slice("db", 1) + node("n1") + pod("a", "250m"))
	s.kube.Kubectl("create", "deployment", "pos", "--image=pos")
	heartbeat(s.kube, "n1", "2026-01-01T00:00:00Z")
	s.agent = startAgent(s, s.args...)
	if health := harness.AwaitCondition(s, s.hub, cluster, events.ConditionReady, events.True); !strings.HasPrefix(health.Version, "v1.") {
		s.Errorf("version %q", health.Version)
	}
	for _, line := range []string{"service web ready=2", "service db ready=1", "Node n1 True/KubeletReady@", "capacity nodes=1 cpu=250m/4"} {
		awaitState(s, s.hub, true, line)
	}
	awaitObject(s, s.hub, true, "pos")
	s.kube.Apply(slice("web", 3) + pod("b", "1"))
	awaitState(s, s.hub, true, "service web ready=3")
	awaitState(s, s.hub, true, "capacity nodes=1 cpu=1250m/4")
	s.kube.Kubectl("delete", "pod", "a", "--force")
	awaitState(s, s.hub, true, "capacity nodes=1 cpu=1/4")
}

// count returns how many of the log's entries match.
func (s *scene) count(match func(events.Payload) bool) (n int) {
	for record, err := range s.hub.ReadLog(s.Context(), 0) {
		harness.Must(s, err)
		p, err := events.DecodePayload(events.ParseAddress(record.Subject).Type, record.Data)
		harness.Must(s, err)
		if match(p) {
			n++
		}
	}
	return n
}

func (s *scene) aHeartbeatSendsNothing() {
	aboutN1 := func(p events.Payload) bool {
		share, isNode := p.(*events.Node)
		object, isObject := p.(*events.Object)
		return isNode && share.Name == "n1" || isObject && object.Name == "n1"
	}
	before := s.count(aboutN1)
	heartbeat(s.kube, "n1", "2026-01-01T00:00:10Z")
	s.kube.Apply(node("n2")) // follows the heartbeat through the same watch
	awaitObject(s, s.hub, true, "n2")
	if after := s.count(aboutN1); after != before {
		s.Errorf("a heartbeat sent %d entries", after-before)
	}
}

func (s *scene) installCRD() {
	s.kube.Apply(kustomizationCRD)
	s.kube.Apply(kustomization)
	awaitState(s, s.hub, true, failedApps)
}

func (s *scene) aCRDComesAndGoes() {
	s.installCRD()
	s.kube.Kubectl("delete", "crd", kustomizations)
	awaitState(s, s.hub, false, failedApps)
	s.installCRD()
}

func (s *scene) aForbiddenResourceIsLoggedOnce() {
	s.awaitWatching(events.False, "Forbidden", "ingresses")
	if log := s.agent.Stderr.String(); strings.Count(log, "may not follow") != 1 {
		s.Errorf("the log:\n%s", log)
	}
}

func (s *scene) aStalledEtcdIsNamed() {
	s.kube.StallEtcd()
	s.awaitNotReady(events.ReasonNotReady, "etcd")
	s.kube.ResumeEtcd()
	harness.AwaitCondition(s, s.hub, cluster, events.ConditionReady, events.True)
}

func (s *scene) awaitNotReady(reason, words string) {
	harness.Eventually(s, func() error {
		ready := harness.AwaitCondition(s, s.hub, cluster, events.ConditionReady, events.False).Condition(events.ConditionReady)
		if ready.Reason != reason || !strings.Contains(ready.Message, words) {
			return fmt.Errorf("got %+v", ready)
		}
		return nil
	})
}

func (s *scene) whatWentWhileTheAgentWasDownDisappears() {
	s.agent.Kill()
	// Kubernetes stores these two, and an entry cannot hold them as they are.
	var ports []string
	for i := range 1001 {
		ports = append(ports, fmt.Sprintf("{name: p%d, port: %[1]d}", i+1))
	}
	s.kube.Apply(strings.Replace(slice("wide", 1), "{name: http, port: 8080}", strings.Join(ports, ","), 1) +
		strings.Replace(slice("odd", 1), "service-name: odd", "service-name: My.Svc", 1))
	s.kube.Kubectl("delete", "endpointslice/db-1", "crd/"+kustomizations)
	s.agent = startAgent(s, s.args...)
	awaitState(s, s.hub, false, "service db ready=1")
	awaitState(s, s.hub, true, "service wide ready=1")
	awaitState(s, s.hub, false, failedApps)
	awaitState(s, s.hub, true, "service web ready=3")
}

func (s *scene) awaitLog(from int, words string) {
	harness.Eventually(s, func() error {
		if !strings.Contains(s.agent.Stderr.String()[from:], words) {
			return fmt.Errorf("the agent has not logged %s", words)
		}
		return nil
	})
}

func (s *scene) anOutageBehindACutLinkIsBackfilled() {
	s.installCRD()
	s.link.Cut()
	stopped, logged := time.Now(), len(s.agent.Stderr.String())
	s.kube.StopAPIServer()
	s.awaitLog(logged, "cannot be reached")
	time.Sleep(2 * time.Second) // the outage's length: more than a hiccup
	s.kube.StartAPIServer()
	restarted := time.Now()
	s.awaitLog(logged, `"ready":"True"`)
	s.link.Mend()

	harness.Eventually(s, func() error {
		for batch, err := range s.hub.Read(s.Context(), client.From(1)) {
			harness.Must(s, err)
			if slices.ContainsFunc(batch.Events, func(e events.Event) bool {
				b, ok := e.(*events.BackfillEvent)
				return ok && b.Reason == events.ReasonNotReachable && b.To.After(b.From) && b.To.After(stopped) && b.From.Before(restarted)
			}) {
				return nil
			}
		}
		return errors.New("no backfill of the outage")
	})
	s.kube.Apply(slice("web", 1))
	awaitState(s, s.hub, true, "service web ready=1")
	awaitState(s, s.hub, true, failedApps)
}

func (s *scene) aWrongTokenIsNamedUntilItsFileIsReplaced() {
	if code := s.agent.Stop(); code != 0 {
		s.Errorf("exit %d on SIGTERM", code)
	}
	blamed := func(p events.Payload) bool {
		probe, ok := p.(*events.Probe)
		return ok && probe.Status != events.True
	}
	before, kubeconfig := s.count(blamed), s.kube.KubeconfigWith("expired")
	s.agent = startAgent(s, append(s.args, "--kubeconfig", kubeconfig)...)
	s.awaitWatching(events.Unknown, "AgentUnauthorized", "credentials are refused")
	awaitState(s, s.hub, false, "service web ready=1")
	harness.Must(s, os.Rename(s.kube.ServiceAccountKubeconfig("fleetstream", "fleetstream-agent"), kubeconfig))
	awaitState(s, s.hub, true, "service web ready=1")
	s.awaitWatching(events.False, "Forbidden", "ingresses")
	if after := s.count(blamed); after != before {
		s.Errorf("%d probes blamed a live API server", after-before)
	}
}
