package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/fleetstream/fleetstream/events"
)

func node(o *object) verdict {
	ready := o.conditions.get("Ready")
	if ready.Type != "" && ready.Status != events.True {
		return quoting(ready, events.False) // Unknown too: its kubelet has stopped reporting
	}
	found := []verdict{cmp.Or(positive(ready), unreported())}
	for _, c := range o.conditions {
		found = append(found, nodeProblem(c))
	}
	return worst(found...)
}

// nodeProblem goes by words, as each installation of node-problem-detector adds types of its own.
// Not all that is True is a problem: k3s has EtcdIsVoter.
func nodeProblem(c condition) verdict {
	switch t := toneOf(c.Type); {
	case t >= unmet, strings.HasPrefix(c.Type, "Frequent"), t == neutral && toneOf(c.Reason) == bad:
		return negative(c)
	case c.Status == events.False && (strings.HasSuffix(c.Type, "Ready") || strings.HasSuffix(c.Type, "Healthy")):
		return positive(c)
	}
	return verdict{}
}

func cordoned(o *object) bool {
	return o.spec.at("unschedulable").isTrue() || o.deleting() || slices.ContainsFunc(o.spec.at("taints").items(), func(taint value) bool {
		return taint.at("key").is("node.kubernetes.io/unschedulable", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption")
	})
}

func job(o *object) verdict {
	failure := worst(negative(o.conditions.get("Failed")), negative(o.conditions.get("FailureTarget")))
	switch {
	case failure.Status != "":
		return failure
	case o.conditions.isTrue("Complete"), o.conditions.isTrue("SuccessCriteriaMet"):
		return working("Completed", "has finished")
	case o.paused():
		return suspended()
	case o.status.at("active").count()+o.status.at("succeeded").count()+o.status.at("failed").count() > 0:
		return working("Running", "is running")
	}
	return unknown("Pending", "has started no pod")
}

// cronJob can tell that the latest run failed only once it has ended, and not why.
func cronJob(o *object) verdict {
	scheduled, succeeded := timeOf(o.status.at("lastScheduleTime")), timeOf(o.status.at("lastSuccessfulTime"))
	switch {
	case len(o.status.at("active").items()) > 0:
		return working("Scheduled", "")
	case succeeded.Before(scheduled):
		return failing("LastRunFailed", "its latest run did not succeed")
	case o.paused():
		return suspended()
	}
	return working("Scheduled", "")
}

// timeOf is zero for what is no time.
func timeOf(v value) time.Time {
	t, _ := time.Parse(time.RFC3339, v.text())
	return t
}

func service(o *object) verdict {
	// Whatever serves a load balancer may add conditions, as the Tailscale operator does.
	found := readByPolarity(o.conditions, o.kind)
	if o.spec.at("type").is("LoadBalancer") {
		return worst(found, addressed(o))
	}
	return worst(found, working("Exists", ""))
}

func addressed(o *object) verdict {
	if len(o.status.at("loadBalancer.ingress").items()) == 0 {
		return unknown("NoAddress", "no load balancer has given it an address")
	}
	return working("HasAddress", "")
}

func autoscaler(o *object) verdict {
	list := o.conditions
	var annotated value // autoscaling/v1 has no field for them
	if json.Unmarshal([]byte(o.annotation("autoscaling.alpha.kubernetes.io/conditions").text()), &annotated.raw) == nil {
		list = readConditions(annotated)
	}
	rule := byConditions{need: "AbleToScale", want: []string{"ScalingActive"}}
	if list.get("ScalingActive").Reason == "ScalingDisabled" { // its target is scaled to zero
		rule.want = nil
	}
	return o.settle(rule.read(list), condition{})
}

// disruptionBudget does not mind that no pod may be evicted, only that too few are healthy.
func disruptionBudget(o *object) verdict {
	healthy, desired := o.status.at("currentHealthy").count(), o.status.at("desiredHealthy").count()
	message := fmt.Sprintf("%d pods healthy, and %d needed", healthy, desired)
	v := working("SufficientPods", message)
	switch allowed := o.conditions.get("DisruptionAllowed"); {
	case !o.status.at("observedGeneration").present() && !o.status.at("desiredHealthy").present():
		v = unreported()
	case healthy < desired:
		v = failing("InsufficientPods", message)
	case allowed.Reason == "SyncFailed":
		v = positive(allowed)
	}
	return o.settle(v, condition{})
}
