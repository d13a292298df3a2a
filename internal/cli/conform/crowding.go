package conform

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
)

func (r *runner) portTaken() bool {
	_, err := os.Stat(r.job.crowded())
	return err == nil
}

// watchPorts abandons a pass as soon as a copy of the operator finds a port taken.
func (r *runner) watchPorts(ctx context.Context, abandon func()) {
	defer abandon()
	for ticks := time.Tick(100 * time.Millisecond); !r.portTaken(); {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// disturbance says why the bad verdicts of a shared pass cannot be trusted, or "" if they can. Copies of an operator
// may share more than ports, such as a fake of a cloud. So one case for each sort of bad verdict is run again alone.
func (r *runner) disturbance(ctx context.Context) string {
	if r.portTaken() {
		return "copies of the operator want the same port"
	}
	l := r.newLane()
	defer l.close()
	confirmed := map[string]bool{}
	for i, result := range r.results {
		sort := strings.Join(result.Checks(), " ")
		if !result.Bad() || confirmed[sort] || ctx.Err() != nil || i > 0 && r.hopeless() {
			continue
		}
		o := order{Case: r.names[i], Copies: 1}
		if j := slices.IndexFunc(result.Findings, func(f engine.Finding) bool { return f.Fails }); j >= 0 {
			o.Replay, o.RetryWait = result.Findings[j].File, r.longestRetry()
		}
		r.display.say("Running " + result.Name + " again with no other copy of the operator beside it.")
		if r.play(ctx, l, o).Status != result.Status {
			return result.Name + " has another verdict when it runs alone"
		}
		confirmed[sort] = true
	}
	return ""
}

// longestRetry returns a wait that outlasts the operator's retries, or 0 if it is not known. The search for faults has
// failed each of its calls, and waited in full wherever a retry was needed, so it has seen how long they take.
func (r *runner) longestRetry() time.Duration {
	var longest time.Duration
	searched := false
	for _, result := range r.results {
		c := result.Coverage
		longest = max(longest, c.Pause)
		searched = searched || baseName(result.Name) == "faults" && c.SweepSize > 0 && c.Swept == c.SweepSize
	}
	if wait := 2*longest + time.Second; searched && wait < cmp.Or(r.job.RetryWait, scheduler.DefaultRetryWait) {
		return wait
	}
	return 0
}

// forgetBad takes back the bad verdicts, with the replay files that this command has written for them.
func (r *runner) forgetBad() {
	for i, result := range r.results {
		if !result.Bad() {
			continue
		}
		for _, f := range result.Findings {
			if info, err := os.Stat(f.File); err == nil && info.ModTime().After(r.began) {
				os.Remove(f.File)
			}
		}
		r.results[i].Result = engine.Result{Status: notRun}
		r.display.takeBack()
	}
}
