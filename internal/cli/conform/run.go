package conform

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// realCopies is how many copies of an operator run at once on the real clock, where they mostly wait.
const realCopies = 16

// Run runs the job's cases side by side, in processes that command gives, and tells progress how it goes.
func (j Job) Run(ctx context.Context, command func() *exec.Cmd, progress io.Writer) (Results, error) {
	cases, err := Plan(j.Spec(), j.Inputs)
	if err != nil {
		return nil, err
	}
	r := &runner{
		job: j, lanes: cmp.Or(j.Search.Processes, runtime.GOMAXPROCS(0)), display: newDisplay(progress, len(cases)),
	}
	defer r.display.close()
	switch {
	case j.Search.Accept: // all cases accept into one file
		r.lanes = 1
	case j.Operator == nil:
	case j.Operator.HasFixedPort() || backend.Choose(j.Cluster.Backend) != backend.Sim:
		r.lanes = 1
	default:
		r.lanes = cmp.Or(j.Search.Processes, max(realCopies, r.lanes))
	}
	data, err := json.Marshal(j)
	if err == nil {
		err = os.WriteFile(j.file(), data, 0o600)
	}
	if err != nil {
		return nil, err
	}
	r.newLane = func() lane {
		return &processLane{command: func() *exec.Cmd {
			cmd := command()
			cmd.Env = append(cmd.Environ(), jobVariable+"="+j.file())
			return cmd
		}}
	}
	var names []string
	for _, c := range cases {
		names = append(names, c.Name)
	}
	return r.run(ctx, names), nil
}

// A runner hands cases to lanes.
type runner struct {
	job     Job
	display *display
	newLane func() lane
	// lanes is the number of processes or, on the real clock, of copies of the operator, which one process runs.
	lanes int

	began time.Time
	names []string

	mu      sync.Mutex
	results Results
	rights  map[trace.Right]bool
}

// run leaves the remaining cases out once ctx ends, or if the first shows that the operator cannot be tested at all.
func (r *runner) run(ctx context.Context, names []string) Results {
	r.began, r.names, r.rights = time.Now(), names, map[trace.Right]bool{}
	for _, name := range names {
		r.results = append(r.results, Result{Name: redact.Line(name), Result: engine.Result{Status: notRun}})
	}
	r.pass(ctx)
	if r.shared() && ctx.Err() == nil {
		if why := r.disturbance(ctx); why != "" && ctx.Err() == nil {
			r.display.say("Running the cases one at a time, because " + why + ".")
			r.forgetBad()
			r.lanes = 1
			r.pass(ctx)
		}
	}
	for i := range r.results {
		result := &r.results[i]
		if r.hopeless() && i > 0 && result.Status == engine.Unjudged {
			result.Result = engine.Result{Status: notRun}
		}
		if result.Status == notRun && ctx.Err() != nil {
			result.Text = "interrupted"
		} else if result.Status == notRun {
			result.Text = "the first case could not be judged"
		}
	}
	return r.results
}

// shared reports whether copies of the operator run side by side on this machine, where they can get in each other's way.
func (r *runner) shared() bool { return r.job.Operator != nil && r.lanes > 1 }

// hopeless reports whether the first case has shown that no other can be judged.
func (r *runner) hopeless() bool {
	return r.results[0].Status == engine.Unjudged && r.results[0].Runs <= 1 && !strings.Contains(r.names[0], sampleMark)
}

// pass runs the cases that have no verdict yet.
func (r *runner) pass(parent context.Context) {
	ctx, abandon := context.WithCancel(parent)
	defer abandon()
	lanes := make(chan lane, max(r.lanes, len(r.names)))
	if r.shared() {
		go r.watchPorts(ctx, abandon)
		for only := r.newLane(); len(lanes) < len(r.names); {
			lanes <- only
		}
	} else {
		for range r.lanes {
			lanes <- r.newLane()
		}
	}
	var running sync.WaitGroup
	for _, i := range r.schedule() {
		if baseName(r.names[i]) == "rbac" { // its advice rests on all the others
			running.Wait()
		}
		l := <-lanes
		if ctx.Err() != nil {
			lanes <- l
			break
		}
		running.Go(func() {
			result := r.play(ctx, l, order{Case: r.names[i], Copies: r.lanes})
			if ctx.Err() == nil || parent.Err() != nil {
				r.mu.Lock()
				if r.results[i] = result; r.hopeless() {
					abandon()
				}
				r.mu.Unlock()
				r.display.finish(result)
			}
			lanes <- l
		})
	}
	running.Wait()
	for range len(lanes) {
		running.Go((<-lanes).close)
	}
	running.Wait()
}

// schedule returns the cases that have no verdict. With several lanes the searches come first, since they take longest.
func (r *runner) schedule() (todo []int) {
	for i, result := range r.results {
		if result.Status == notRun {
			todo = append(todo, i)
		}
	}
	rank := func(i int) int {
		switch name := baseName(r.names[i]); {
		case name == "rbac":
			return 2
		case r.lanes > 1 && (i == 0 || isLong(name)):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(todo, func(a, b int) int { return rank(a) - rank(b) })
	return todo
}

func (r *runner) play(ctx context.Context, l lane, o order) Result {
	r.mu.Lock()
	o.Rights = maps.Clone(r.rights)
	r.mu.Unlock()
	result := Result{
		Name: redact.Line(o.Case), Start: time.Since(r.began), Command: redact.Line(r.job.command(o.Case, "")),
	}
	defer r.display.begin(result.Name)()
	result.Result = l.run(ctx, o, func(line string) { r.display.say("  " + result.Name + ": " + line) })
	result.Duration = time.Since(r.began) - result.Start
	if len(result.Findings) > 0 {
		result.Command = redact.Line(r.job.command(o.Case, result.Findings[0].File))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.Copy(r.rights, result.Coverage.Rights)
	return result
}
