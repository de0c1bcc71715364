package agent

import (
	"encoding/json"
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

// activePods are those that hold resources on a node.
const activePods = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"

// readPod counts as the scheduler does: the larger of what runs for good and of each step of
// initialisation, unless the pod states its own requests, and then its overhead and its place.
func readPod(data []byte) (summary, error) {
	type needs struct{ Requests amounts }
	type container struct {
		RestartPolicy string
		Resources     needs
	}
	var pod struct {
		Spec struct {
			NodeName                   string
			Containers, InitContainers []container
			Resources                  needs
			Overhead                   amounts
		}
	}
	if err := json.Unmarshal(data, &pod); err != nil {
		return summary{}, err
	}
	total, peak := amounts{}, amounts{}
	for _, c := range pod.Spec.InitContainers {
		if c.RestartPolicy == "Always" { // a sidecar
			total.add(c.Resources.Requests)
			continue
		}
		step := amounts{}
		step.add(total)
		step.add(c.Resources.Requests)
		peak.raiseTo(step)
	}
	for _, c := range pod.Spec.Containers {
		total.add(c.Resources.Requests)
	}
	total.raiseTo(peak)
	for name, q := range pod.Spec.Resources.Requests {
		total[name] = q
	}
	total.add(pod.Spec.Overhead)
	total["pods"] = *apiresource.NewQuantity(1, apiresource.DecimalSI)
	return summary{load: podLoad{pod.Spec.NodeName, total}}, nil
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
