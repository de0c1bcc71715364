package agent

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetstream/fleetstream/internal/ingest/judge"
)

// unreadyPod is all that is kept of a workload's pod, and only while it is not ready.
type unreadyPod struct {
	owner               owner
	name, node          string
	finished            bool
	reason, explanation string
	// told holds the reasons that it has had since it was last ready.
	told []string
}

// readUnreadyPod returns nil for a pod that cannot be why its workload is not ready.
func readUnreadyPod(data []byte) (*unreadyPod, error) {
	var pod struct { // the rest of its spec is the bulk, and is not needed
		Metadata metav1.ObjectMeta
		Spec     struct{ NodeName string }
		Status   corev1.PodStatus
	}
	if err := json.Unmarshal(data, &pod); err != nil {
		return nil, err
	}
	o, owned := controllerOf(&pod.Metadata)
	finished := pod.Status.Phase == corev1.PodFailed
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
	// An evicted pod lingers long after its workload has replaced it. A Job's failed pods are its result.
	if !owned || ready || pod.Metadata.DeletionTimestamp != nil || finished && o.kind != kindJob {
		return nil, nil
	}
	p := &unreadyPod{owner: o, name: pod.Metadata.Name, node: pod.Spec.NodeName, finished: finished}
	p.reason, p.explanation = judge.PodCause(data)
	return p, nil
}

// controllerOf looks through a ReplicaSet, whose name is its Deployment's and the hash of its template.
func controllerOf(object metav1.Object) (owner, bool) {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil || !strings.HasPrefix(ref.APIVersion, "apps/") && !strings.HasPrefix(ref.APIVersion, "batch/") {
		return owner{}, false
	}
	if ref.Kind != "ReplicaSet" {
		return owner{ref.Kind, object.GetNamespace(), ref.Name}, true
	}
	name, hashed := strings.CutSuffix(ref.Name, "-"+object.GetLabels()["pod-template-hash"])
	return owner{kindDeployment, object.GetNamespace(), name}, hashed
}

// since returns the pod with a cause that holds still. A crash loop goes round running, Error and
// CrashLoopBackOff, each time in other words, so only a reason that is new replaces the one before.
func (p unreadyPod) since(earlier *unreadyPod) *unreadyPod {
	if earlier != nil && p.node != "" && p.node == earlier.node {
		p.told = earlier.told
		if p.reason == "" || slices.Contains(p.told, p.reason) {
			p.reason, p.explanation = earlier.reason, earlier.explanation
			return &p
		}
	}
	p.told = append(slices.Clip(p.told), p.reason)
	return &p
}

func (p *unreadyPod) describe() string {
	if strings.Contains(p.explanation, p.reason) {
		return p.name + ": " + p.explanation
	}
	return strings.TrimSuffix(p.name+": "+p.reason+": "+p.explanation, ": ")
}
