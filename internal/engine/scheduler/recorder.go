package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// The recorder keeps the record of a run, and knows whether the run has ended.
type recorder struct {
	*common
	user     *user
	scripted *scripted

	rec  *trace.Run
	over bool
	// probing is set while a probe disturbs the system at rest.
	probing bool
}

// abandon ends a run from outside, and returns a record that its goroutines no longer write to.
func (rc *recorder) abandon() *trace.Run {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	rc.over = true
	rec := *rc.rec
	rec.Plan.Choices = slices.Clone(rec.Plan.Choices)
	rec.History, rec.Rights, rec.Notes = slices.Clone(rec.History), maps.Clone(rec.Rights), slices.Clone(rec.Notes)
	rec.Renewed = maps.Clone(rec.Renewed)
	for i, e := range rec.History {
		rec.History[i] = new(*e)
	}
	return &rec
}

// violate ends the run with a broken check. The first ending stands.
func (rc *recorder) violate(check trace.Check, key trace.Key, format string, args ...any) *trace.Violation {
	v := &trace.Violation{
		Check: check, Key: key, Message: fmt.Sprintf(format, args...),
		Entries: len(rc.rec.History), Fatal: true, Harm: trace.Stuck,
	}
	if check == trace.Invariant || check == trace.Expect {
		v.Harm = trace.Wrong
	}
	if !rc.over {
		rc.over, rc.rec.Violation = true, v
		rc.signal()
	}
	return v
}

// fail ends the run without a verdict. The first ending stands.
func (rc *recorder) fail(err error) {
	if !rc.over {
		rc.over, rc.rec.Err = true, err
		rc.signal()
	}
}

func (rc *recorder) note(text string) {
	if !slices.Contains(rc.rec.Notes, text) {
		rc.rec.Notes = append(rc.rec.Notes, text)
	}
}

// record appends e to the history.
func (rc *recorder) record(e *trace.Entry) *trace.Entry {
	if !rc.over {
		e.Steps, e.At, e.Probing = rc.user.next, time.Since(rc.began), rc.probing
		rc.rec.History = append(rc.rec.History, e)
	}
	return e
}

func (rc *recorder) last() *trace.Entry {
	if n := len(rc.rec.History); n > 0 {
		return rc.rec.History[n-1]
	}
	return &trace.Entry{}
}

// hurry notes that a run of full patience might have waited longer.
func (rc *recorder) hurry() { rc.rec.Hurried = rc.rec.Hurried || rc.req.Patience < story.FullPatience }
