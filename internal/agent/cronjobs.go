package agent

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetstream/fleetstream/events"
)

// schedule is the part of a CronJob against which its runs are read.
type schedule struct {
	Spec   struct{ Suspend bool }
	Status struct{ LastSuccessfulTime time.Time }
}

func readSchedule(data []byte) (*schedule, error) {
	s := &schedule{}
	return s, json.Unmarshal(data, s)
}

// jobRun is all that is kept of a CronJob's Job.
type jobRun struct {
	job, cronJob owner
	created      time.Time
	ended        time.Time // zero while it is under way
	failure      *events.Verdict
}

func readRun(data []byte) (summary, error) {
	var job struct {
		Metadata metav1.ObjectMeta
		Status   struct{ Conditions []metav1.Condition }
	}
	err := json.Unmarshal(data, &job)
	cronJob, owned := controllerOf(&job.Metadata)
	if err != nil || !owned || cronJob.kind != kindCronJob {
		return summary{}, err
	}
	run := &jobRun{job: owner{kindJob, job.Metadata.Namespace, job.Metadata.Name}, cronJob: cronJob, created: job.Metadata.CreationTimestamp.Time}
	for _, c := range job.Status.Conditions {
		if c.Status != metav1.ConditionTrue || c.Type != "Complete" && c.Type != "Failed" {
			continue
		}
		run.ended = cmp.Or(c.LastTransitionTime.Time, run.created)
		if c.Type == "Failed" {
			run.failure = &events.Verdict{Reason: cmp.Or(c.Reason, "Failed"), Message: strings.TrimSuffix("its run "+run.job.name+" failed: "+c.Message, ": ")}
		}
	}
	return summary{run: run}, nil
}

// decidingRun returns the latest run, if that has failed or is under way. There may nearly always
// be one under way, so an earlier failure decides unless the latest is its first retry.
// It returns nil if the CronJob is suspended, or s is nil.
func (s *schedule) decidingRun(byName map[string]*jobRun) *jobRun {
	if s == nil || s.Spec.Suspend || len(byName) == 0 {
		return nil
	}
	runs := slices.SortedFunc(maps.Values(byName), func(a, b *jobRun) int {
		return cmp.Or(b.created.Compare(a.created), cmp.Compare(b.job.name, a.job.name))
	})
	latest := runs[0]
	if i := slices.IndexFunc(runs, func(r *jobRun) bool { return !r.ended.IsZero() }); i >= 0 {
		// The Job of a later success may have been deleted already.
		if r := runs[i]; r.failure != nil && !r.ended.Before(s.Status.LastSuccessfulTime) && !s.isFirstRetry(latest, r) {
			return r
		}
	}
	if latest.ended.IsZero() {
		return latest
	}
	return nil
}

// isFirstRetry reports whether next began after a failure that came straight after a success.
// Kubernetes keeps one failed Job by default, so it goes by whether another run would fit in between.
func (s *schedule) isFirstRetry(next, failed *jobRun) bool {
	interval := max(next.created.Sub(failed.created), time.Minute)
	return next != failed && !failed.ended.After(next.created) && failed.created.Sub(s.Status.LastSuccessfulTime) < interval
}
