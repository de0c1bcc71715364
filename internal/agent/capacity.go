package agent

import (
	"encoding/json"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/fleetstream/fleetstream/events"
)

// amounts maps resource names to quantities.
type amounts corev1.ResourceList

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

// podLoad is what a pod takes from its node.
type podLoad struct {
	node     string
	requests amounts
}

// readLoad counts as the scheduler does, and adds the pod's own place on its node.
func readLoad(data []byte) (podLoad, error) {
	var pod corev1.Pod
	if err := json.Unmarshal(data, &pod); err != nil || pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodFailed {
		return podLoad{}, err
	}
	requests := resourcehelper.PodRequests(&pod, resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
	requests[corev1.ResourcePods] = *apiresource.NewQuantity(1, apiresource.DecimalSI)
	return podLoad{pod.Spec.NodeName, amounts(requests)}, nil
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
		node.Requested[string(resourceName)] = events.Quantity(q.String())
	}
	c.mirror.put(&node)
}
