//go:build real

package agent_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/fleetstream/fleetstream/test/harness"
)

const (
	notReady = `"conditions": [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": "False", "reason": "ContainersNotReady"}]`
	exited   = `{"terminated": {"reason": "Error", "exitCode": 1}}`
	killed   = `{"terminated": {"reason": "OOMKilled", "exitCode": 137}}`
)

// podStatus is what a kubelet would report of a pod with that image, the nth time that it looks.
func podStatus(image string, n int) string {
	container := func(phase, conditions, fields string) string {
		return fmt.Sprintf(`{"phase": %q, %s, "podIP": "198.51.100.7", "podIPs": [{"ip": "198.51.100.7"}],
			"containerStatuses": [{"name": "app", "image": %q, "imageID": "", %s}]}`, phase, conditions, image, fields)
	}
	backOff := fmt.Sprintf(`{"waiting": {"reason": "CrashLoopBackOff", "message": "back-off %ds restarting failed container"}}`, n)
	switch behaviour, _, _ := strings.Cut(image, ":"); behaviour {
	case "huge":
		return `{"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1 nodes are available: 1 Insufficient memory."}]}`
	case "slow":
		return container("Pending", notReady, `"ready": false, "restartCount": 0, "state": {"waiting": {"reason": "ContainerCreating"}}`)
	case "absent":
		return container("Pending", notReady, `"ready": false, "restartCount": 0, "state": {"waiting": {"reason": "`+[]string{"ErrImagePull", "ImagePullBackOff"}[n%2]+`"}}`)
	case "crashes":
		return container("Running", notReady, fmt.Sprintf(`"ready": false, "restartCount": %d, "lastState": %s, "state": %s`, n/3+1, exited, []string{backOff, `{"running": {}}`, exited}[n%3]))
	case "leaks":
		return container("Running", notReady, fmt.Sprintf(`"ready": false, "restartCount": %d, "lastState": %s, "state": %s`, n+1, killed, backOff))
	case "dies":
		return container("Failed", notReady, `"ready": false, "restartCount": 0, "state": `+killed)
	case "finishes":
		return container("Succeeded", notReady, `"ready": false, "restartCount": 0, "state": {"terminated": {"reason": "Completed", "exitCode": 0}}`)
	default:
		return container("Running", `"conditions": [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": "True"}]`, `"ready": true, "restartCount": 0, "state": {"running": {}}`)
	}
}

// playKubelet binds the pods of the default namespace to n1, runs them as their images say, and ends them.
func playKubelet(t testing.TB, k *harness.Kube) {
	cfg := k.Config()
	cfg.QPS = -1
	pods := dynamic.NewForConfigOrDie(cfg).Resource(schema.GroupVersionResource{Version: "v1", Resource: "pods"}).Namespace("default")
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for n := 0; t.Context().Err() == nil; n++ {
			if list, err := pods.List(t.Context(), metav1.ListOptions{}); err == nil {
				for i := range list.Items {
					_ = runPod(t.Context(), pods, &list.Items[i], n) // the next round tries again
				}
			}
			time.Sleep(250 * time.Millisecond)
		}
	})
}

func runPod(ctx context.Context, pods dynamic.ResourceInterface, pod *unstructured.Unstructured, n int) (err error) {
	containers, _, _ := unstructured.NestedSlice(pod.Object, "spec", "containers")
	image := containers[0].(map[string]any)["image"].(string)
	node, _, _ := unstructured.NestedString(pod.Object, "spec", "nodeName")
	switch {
	case pod.GetDeletionTimestamp() != nil:
		return pods.Delete(ctx, pod.GetName(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.GetUID()))})
	case node == "" && image != "huge":
		_, err = pods.Create(ctx, &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Binding",
			"metadata": map[string]any{"name": pod.GetName()}, "target": map[string]any{"name": "n1"}}}, metav1.CreateOptions{}, "binding")
	default:
		patch := fmt.Sprintf(`{"metadata": {"uid": %q}, "status": %s}`, pod.GetUID(), podStatus(image, n))
		_, err = pods.Patch(ctx, pod.GetName(), types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	}
	return err
}
