package sim

import (
	"fmt"
	"math/rand/v2"

	"github.com/fleetstream/fleetstream/events"
)

// What a real shop holds, beside its nodes.
const (
	shopObjects, shopServices, podsPerService = 100, 40, 5
	// objectsPerApp is how many objects share a revision.
	objectsPerApp = 10
)

// Inventory returns the nodes, objects and services of a real-sized shop, all of them well. Shops
// share their objects' names and revisions and their pods' addresses, and little else.
func Inventory(index int, cluster string) (list []events.AgentPayload) {
	for i := range nodesPerSite {
		list = append(list, &events.Node{Name: cluster + "-" + nodeName(i), Ready: true, Allocatable: events.Resources{"cpu": "4", "memory": "8Gi", "pods": "110"}})
	}
	return append(list, applications(index, cluster)...)
}

func applications(index int, cluster string) (list []events.AgentPayload) {
	chance := rand.New(rand.NewPCG(uint64(index), 1))
	for i := range shopObjects {
		list = append(list, shopObject(i, 0, 1+chance.Int64N(40)))
	}
	for i := range shopServices {
		list = append(list, shopService(i, cluster, chance))
	}
	return list
}

// Rollout returns what a shop sends as one of its applications takes a release: the objects under
// way, the service's new pods, and the objects once they are ready.
func Rollout(index int, cluster string, release int) []events.AgentPayload {
	const deployment, helmRelease = 0, 6
	var list, done []events.AgentPayload
	for _, i := range []int{helmRelease, deployment} {
		generation := int64(40 + release)
		begun := shopObject(i, release, generation)
		begun.Conditions[0].Status, begun.Conditions[0].Reason = events.Unknown, "Progressing"
		list, done = append(list, begun), append(done, shopObject(i, release, generation))
	}
	slice := shopService(deployment, cluster, rand.New(rand.NewPCG(uint64(index), uint64(1+release))))
	return append(append(list, slice), done...)
}

func shopObject(i, release int, generation int64) *events.Object {
	commit := rand.New(rand.NewPCG(uint64(i/objectsPerApp), uint64(release)))
	o := &events.Object{
		Namespace: team(i), Name: fmt.Sprint("app-", i), Generation: generation,
		Revision: fmt.Sprintf("main@sha1:%016x%016x%08x", commit.Uint64(), commit.Uint64(), commit.Uint32()),
	}
	ready := events.ObjectCondition{Type: events.ConditionReady, Status: events.True, Message: "Applied revision: " + o.Revision, ObservedGeneration: generation}
	switch i % objectsPerApp {
	case 6, 7:
		o.Group, o.Kind, ready.Reason = "helm.toolkit.fluxcd.io", "HelmRelease", "UpgradeSucceeded"
	case 8, 9:
		o.Group, o.Kind, ready.Reason = "kustomize.toolkit.fluxcd.io", "Kustomization", "ReconciliationSucceeded"
	default:
		o.Group, o.Kind, ready.Type, ready.Reason = "apps", "Deployment", "Available", "MinimumReplicasAvailable"
	}
	o.Conditions = []events.ObjectCondition{ready}
	return o
}

func team(i int) string { return fmt.Sprint("team-", i%8) }

func shopService(i int, cluster string, chance *rand.Rand) *events.Slice {
	name := fmt.Sprint("app-", i)
	slice := &events.Slice{
		Namespace: team(i), Service: name, Name: name + "-x7k2p", AddressType: "IPv4",
		Ports: []events.Port{{Name: "http", Port: 8080, Protocol: "TCP"}},
	}
	for pod := range podsPerService {
		a, b := chance.Uint64(), chance.Uint64()
		slice.Endpoints = append(slice.Endpoints, events.Endpoint{
			Addresses:  []string{fmt.Sprint("203.0.113.", 1+i*podsPerService+pod)},
			Conditions: events.EndpointConditions{Ready: new(true)},
			NodeName:   new(cluster + "-" + nodeName(pod%nodesPerSite)),
			TargetRef: &events.TargetRef{
				Kind: "Pod", Namespace: slice.Namespace, Name: fmt.Sprintf("%s-6d4b75cb6-%05x", name, chance.Uint32()>>12),
				UID: fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", a>>32, uint16(a>>16), uint16(a), b>>48, b<<16>>16),
			},
		})
	}
	return slice
}
