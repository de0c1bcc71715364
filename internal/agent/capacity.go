package agent

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	apiresource "k8s.io/apimachinery/pkg/api/resource"

	"github.com/fleetstream/fleetstream/events"
)

// amounts maps resource names to quantities.
type amounts map[string]apiresource.Quantity

func (a amounts) add(other amounts) {
	for name, q := range other {
		sum := a[name].DeepCopy()
		sum.Add(q)
		a[name] = sum
	}
}

func (a amounts) subtract(other amounts) {
	for name, q := range other {
		rest := a[name].DeepCopy()
		rest.Sub(q)
		if a[name] = rest; rest.IsZero() {
			delete(a, name)
		}
	}
}

func (a amounts) raiseTo(other amounts) {
	for name, q := range other {
		if q.Cmp(a[name]) > 0 {
			a[name] = q
		}
	}
}

// podLoad is what a pod takes from its node.
type podLoad struct {
	node     string
	requests amounts
}

type podNeeds struct{ Requests amounts }

type podContainer struct {
	Name, RestartPolicy string
	Resources           podNeeds
}

type containerStatus struct {
	Name               string
	Resources          *podNeeds
	AllocatedResources amounts
}

// podResources is the part of a pod that says what it takes.
type podResources struct {
	Spec struct {
		NodeName                   string
		Containers, InitContainers []podContainer
		Resources                  podNeeds
		Overhead                   amounts
	}
	Status struct {
		Phase                                    string
		Conditions                               []struct{ Type, Reason string }
		ContainerStatuses, InitContainerStatuses []containerStatus
	}
}

// readLoad counts as the scheduler does: the larger of what runs for good and of each step of
// initialisation, unless the pod states its own requests, and then its overhead and its place.
func readLoad(data []byte) (podLoad, error) {
	var pod podResources
	if err := json.Unmarshal(data, &pod); err != nil || pod.Spec.NodeName == "" || pod.Status.Phase == podFailed {
		return podLoad{}, err
	}
	total, peak := amounts{}, amounts{}
	for _, c := range pod.Spec.InitContainers {
		if c.RestartPolicy == "Always" { // a sidecar
			total.add(pod.held(c, pod.Status.InitContainerStatuses))
			continue
		}
		step := amounts{}
		step.add(total)
		step.add(c.Resources.Requests)
		peak.raiseTo(step)
	}
	for _, c := range pod.Spec.Containers {
		total.add(pod.held(c, pod.Status.ContainerStatuses))
	}
	total.raiseTo(peak)
	maps.Copy(total, pod.Spec.Resources.Requests)
	total.add(pod.Spec.Overhead)
	total["pods"] = *apiresource.NewQuantity(1, apiresource.DecimalSI)
	return podLoad{pod.Spec.NodeName, total}, nil
}

// held is the most of what a container has and what it asks for, which differ while it is resized
// in place. A size that the node can never give does not count.
func (p *podResources) held(c podContainer, statuses []containerStatus) amounts {
	i := slices.IndexFunc(statuses, func(s containerStatus) bool { return s.Name == c.Name && s.Resources != nil })
	if i < 0 {
		return c.Resources.Requests
	}
	most := amounts{}
	most.raiseTo(statuses[i].Resources.Requests)
	most.raiseTo(statuses[i].AllocatedResources)
	if !slices.Contains(p.Status.Conditions, struct{ Type, Reason string }{"PodResizePending", "Infeasible"}) {
		most.raiseTo(c.Resources.Requests)
	}
	return most
}

// capacity joins nodes with the requests of their pods, on their way to the mirror.
type capacity struct {
	mirror *mirror

	mu        sync.Mutex
	nodes     map[string]events.Node
	requested map[string]amounts
}

func newCapacity(m *mirror) *capacity {
	return &capacity{mirror: m, nodes: map[string]events.Node{}, requested: map[string]amounts{}}
}

func (c *capacity) applyNode(before, after summary) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if after.payloads == nil {
		for _, p := range before.payloads {
			if node, ok := p.(*events.Node); ok {
				delete(c.nodes, node.Name)
			}
		}
		c.mirror.apply(before, after)
	}
	for _, p := range after.payloads {
		if node, ok := p.(*events.Node); ok {
			c.nodes[node.Name] = *node
			c.show(node.Name)
		} else {
			c.mirror.put(p)
		}
	}
}

func (c *capacity) applyPod(before, after summary) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from, to := before.load.node, after.load.node
	c.requested[from].subtract(before.load.requests)
	if c.requested[to] == nil {
		c.requested[to] = amounts{}
	}
	c.requested[to].add(after.load.requests)
	for _, name := range []string{from, to} {
		if len(c.requested[name]) == 0 {
			delete(c.requested, name)
		}
		c.show(name)
	}
}

func (c *capacity) show(name string) {
	node, known := c.nodes[name]
	if !known {
		return
	}
	node.Requested = nil
	for resourceName, q := range c.requested[name] {
		if q.IsZero() {
			continue
		}
		if node.Requested == nil {
			node.Requested = events.Resources{}
		}
		node.Requested[resourceName] = events.Quantity(q.String())
	}
	c.mirror.put(&node)
}
