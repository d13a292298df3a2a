package derive

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A failure is an error that lasts at a rest.
type failure struct {
	err error
	// text says who fails at what.
	text string
	// pass and refused are the reconcile that failed and the write that the server refused. Either may be nil.
	pass    *trace.Pass
	refused *trace.Entry
	// pending is set if its next retry has yet to come, so that it may be over.
	pending bool
}

// failures returns the errors that last at a rest.
func (s *state) failures() (all []failure) {
	for _, p := range s.Failing {
		f := failure{err: p.Err, pass: p, refused: p.Refused, text: p.KeepsFailing()}
		f.pending = !f.terminal() && !s.recent(p)
		all = append(all, f)
	}
	var ours trace.Refusals
	var builtin []*trace.Entry
	for _, e := range s.chapter {
		ours.Note(e)
		if e.Role != trace.Builtin {
			continue
		}
		builtin = slices.DeleteFunc(builtin, func(r *trace.Entry) bool { return r.Actor == e.Actor && r.Text == e.Text })
		if strings.Contains(e.Failure, " is invalid: ") {
			builtin = append(builtin, e)
		}
	}
	for _, e := range slices.Concat(ours.Lasting, builtin) {
		f := failure{
			err: e.Refusal, refused: e, text: fmt.Sprintf("the %s of %s is refused: %v", e.Verb, e.Key, e.Refusal),
		}
		if e.Role == trace.Builtin {
			f.err, f.text = errors.New(e.Failure), fmt.Sprintf("the cluster's %s controller cannot do its work: %s",
				e.Actor, e.Failure)
		}
		all = append(all, f)
	}
	return all
}

// recent reports whether a reconcile came after the last step.
func (s *state) recent(p *trace.Pass) bool {
	return slices.ContainsFunc(s.chapter, func(e *trace.Entry) bool { return e.Pass == p })
}

func (f failure) terminal() bool { return errors.Is(f.err, reconcile.TerminalError(nil)) }

var (
	refusalWords = regexp.MustCompile(
		`(?i)immutable|cannot be (changed|modified|updated|decreased|reduced)|(not|un) ?(supported|allowed|permitted)|refus|shrink|downgrad`)
	refusedField = regexp.MustCompile(`is invalid: \[?([A-Za-z.]+)`)
)

// deliberate reports whether the controller itself has decided not to go on.
func (f failure) deliberate() bool {
	return f.refused == nil && (f.terminal() || refusalWords.MatchString(f.err.Error()))
}

// subject names what the server refused, in words that are the same in every run, or is "".
func (f failure) subject() string {
	if f.refused == nil {
		return ""
	}
	name := f.refused.Key.Kind
	if parts := refusedField.FindStringSubmatch(f.err.Error()); parts != nil {
		name += " " + parts[1]
	}
	return strings.TrimSpace(name)
}

// A claim is what an object's status says of its readiness.
type claim struct {
	// path is the field that says it, or "" if none does.
	path  string
	ready bool
	// dated is set if the status names the generation that it is about, and current if that is the latest.
	dated, current bool
}

var (
	readyPhase   = regexp.MustCompile(`(?i)^"(ready|running|healthy|available|active|synced|succeeded|completed?)"$`)
	unreadyPhase = regexp.MustCompile(
		`(?i)pending|creating|provisioning|initiali|waiting|progress|fail|error|degraded|unhealthy|notready`)
	endedPhase = regexp.MustCompile(
		`(?i)^"(completed?|succeeded|finished|failed|done|expired|terminated|cancell?ed|aborted)"$`)
	yes, no    = regexp.MustCompile(`(?i)^"?true"?$`), regexp.MustCompile(`(?i)^"?(false|unknown)"?$`)
	phasePaths = []string{"status.phase", "status.state", "status.status"}
)

func (o *object) claim() (c claim) {
	fields := o.fields()
	generation := fields["status.observedGeneration"]
	for _, path := range slices.Concat([]string{
		"status.conditions[Ready].status", "status.conditions[Available].status", "status.ready",
	}, phasePaths) {
		value := fields[path]
		ready := readyPhase.MatchString(value) || yes.MatchString(value)
		if !ready && !unreadyPhase.MatchString(value) && !no.MatchString(value) { // such as a count of ready Pods
			continue
		}
		c.path, c.ready = path, ready
		if own := fields[strings.TrimSuffix(path, "status")+"observedGeneration"]; own != "" {
			generation = own
		}
		break
	}
	c.dated, c.current = generation != "", generation == strconv.FormatInt(o.GetGeneration(), 10)
	return c
}

func (c claim) unready() bool { return c.path != "" && !c.ready }

// ended reports whether an object says that its work is over, for better or worse.
func (o *object) ended() bool {
	fields := o.fields()
	return slices.ContainsFunc(phasePaths, func(path string) bool { return endedPhase.MatchString(fields[path]) }) ||
		slices.ContainsFunc([]string{"Complete", "Completed", "Succeeded", "Finished", "Failed"}, func(name string) bool {
			return fields["status.conditions["+name+"].status"] == `"True"`
		})
}

// unfinished returns a workload of the controller's that lacks some of the ready, current Pods that it wants, or nil.
func (s *state) unfinished() *object {
	for _, o := range s.made {
		var short bool
		switch w := o.Object.Object.(type) {
		case *appsv1.Deployment:
			short = min(w.Status.ReadyReplicas, w.Status.UpdatedReplicas) < ptr.Deref(w.Spec.Replicas, 1) ||
				w.Status.ReadyReplicas < w.Status.Replicas
		case *appsv1.StatefulSet:
			short = w.Status.ReadyReplicas < ptr.Deref(w.Spec.Replicas, 1)
		case *appsv1.DaemonSet:
			short = w.Status.NumberReady < w.Status.DesiredNumberScheduled
		case *corev1.Pod:
			short = w.Spec.RestartPolicy == corev1.RestartPolicyAlways &&
				o.fields()["status.conditions[Ready].status"] != `"True"`
		}
		if short {
			return o
		}
	}
	return nil
}

// runsOnce reports whether an object is work that is done once, so that it is rightly not made again.
func (o *object) runsOnce() bool {
	pod, isPod := o.Object.Object.(*corev1.Pod)
	return o.Key.Kind == "Job" || isPod && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
}
