package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fleetstream/fleetstream/events"
)

// PodCause names what keeps a pod from running, such as CrashLoopBackOff, ImagePullBackOff,
// OOMKilled or Unschedulable, or nothing. It gives one answer all through a crash loop.
func PodCause(data []byte) (reason, message string) {
	o, err := parse("", "Pod", data)
	if err != nil {
		return "", ""
	}
	v := podCause(o)
	return v.Reason, v.Message
}

func pod(o *object) verdict {
	phase, ready := o.status.at("phase"), o.conditions.get("Ready")
	switch cause := podCause(o); {
	case phase.is("Succeeded"), !phase.present() && ready.Reason == "PodCompleted":
		return working("Completed", "has finished")
	case cause.Status != "":
		return cause
	case phase.is("Failed"):
		return failing("Failed", "has failed")
	case phase.is("Pending"):
		return unknown("Pending", cmp.Or(o.conditions.get("PodScheduled").Message, "has not started"))
	}
	return cmp.Or(positive(ready), unreported())
}

func podCause(o *object) verdict {
	phase := o.status.at("phase")
	if phase.is("Succeeded") {
		return verdict{}
	}
	if reason := o.status.at("reason").text(); phase.is("Failed") && reason != "" { // Evicted, and the like
		return failing(reason, o.status.at("message").text())
	}
	restarts := !phase.is("Failed") && !o.spec.at("restartPolicy").is("Never")
	for _, c := range slices.Concat(o.status.at("initContainerStatuses").items(), o.status.at("containerStatuses").items()) {
		if cause := containerCause(c, restarts); cause.Status != "" {
			return cause
		}
	}
	if c := o.conditions.get("PodScheduled"); c.Status == events.False && c.Reason != "SchedulingGated" {
		return failing(cmp.Or(c.Reason, "Unschedulable"), c.Message)
	}
	return verdict{}
}

// containerCause words its own messages: the kubelet's hold back-off times, and what a container or
// its runtime printed may hold secrets.
func containerCause(c value, restarts bool) verdict {
	name := "container " + c.at("name").text()
	waiting, exit := c.at("state.waiting.reason"), c.at("state.terminated")
	switch {
	case c.at("ready").isTrue():
		return verdict{}
	case waiting.is("ErrImagePull", "ImagePullBackOff"):
		return failing("ImagePullBackOff", name+" cannot pull "+cmp.Or(c.at("image").text(), "its image"))
	case waiting.is("CreateContainerConfigError", "InvalidImageName", "ErrImageNeverPull"):
		return failing(waiting.text(), joined(name, c.at("state.waiting.message").text()))
	case waiting.is("CrashLoopBackOff"), waiting.is("RunContainerError") && c.at("lastState.terminated").present():
		return crashed(name, c.at("lastState.terminated"), true)
	case waiting.text() != "" && !waiting.is("ContainerCreating", "PodInitializing"):
		return failing(waiting.text(), name+" cannot start")
	case exit.present() && exit.at("exitCode").count() == 0 && !exit.at("reason").is("OOMKilled"):
		return verdict{}
	case exit.present():
		return crashed(name, exit, restarts)
	case c.at("state.running").present() && diedByItself(c.at("lastState.terminated")):
		return crashed(name, c.at("lastState.terminated"), true)
	}
	return verdict{}
}

// diedByItself leaves out the containers that a restart of their node has ended.
func diedByItself(exit value) bool {
	return exit.at("exitCode").count() != 0 && !exit.at("reason").is("Unknown", "ContainerStatusUnknown")
}

func crashed(name string, exit value, restarts bool) verdict {
	switch code, known := exit.at("exitCode").number(); {
	case exit.at("reason").is("OOMKilled"):
		return failing("OOMKilled", name+" ran out of memory")
	case !restarts:
		return failing("Error", fmt.Sprintf("%s exited with code %d", name, code))
	case known:
		return failing("CrashLoopBackOff", fmt.Sprintf("%s keeps exiting with code %d", name, code))
	}
	return failing("CrashLoopBackOff", name+" keeps exiting")
}
