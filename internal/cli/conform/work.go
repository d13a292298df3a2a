package conform

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/bubble/crash"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// An order asks a process to run one case. It may be at work on others.
type order struct {
	Case string
	// Replay, if not "", is a replay file to run in place of the case's search.
	Replay string
	// RetryWait, if not 0, takes the place of the job's in that replay.
	RetryWait time.Duration
	// Copies is how many copies of an operator on the real clock may run at once. It is the same in all the
	// orders that one process gets.
	Copies int
	// Rights are those that the operator has needed in other cases.
	Rights map[trace.Right]bool
}

// replyMark starts each line in which a process replies. Its output may hold anything else too.
const replyMark = "seatrial-reply: "

// A reply is news of a case or, at its end, the verdict.
type reply struct {
	Case   string
	News   string         `json:",omitempty"`
	Result *engine.Result `json:",omitempty"`
	// Page is the part of the result that its JSON leaves out.
	Page []byte `json:",omitempty"`
}

// Work does what standard input asks, until that ends, and returns an exit status.
func (j Job) Work(open func() (Subject, error)) int {
	// Open may redirect these two, and the monitor of crashes must have the real one.
	replies, complaints := new(*os.Stdout), new(*os.Stderr)
	crash.During("")()
	if err := j.work(open, replies); err != nil {
		fmt.Fprintln(complaints, err)
		return 2
	}
	return 0
}

func (j Job) work(open func() (Subject, error), replies io.Writer) error {
	ctx, stop := signal.NotifyContext(context.Background(), EndSignals...)
	defer stop()
	// A reply to a command that has gone must not prevent the clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	subject, err := open()
	if err != nil {
		return err
	}
	if subject.Close != nil {
		defer subject.Close()
	}
	w := &worker{Job: j, base: j.Spec(), replies: replies}
	w.base.Processes = []scheduler.Process{{Name: "controller", Start: subject.Start}}
	if w.base.Earlier != nil {
		w.base.Earlier.Start = subject.Earlier
	}
	if name := os.Getenv(helpVariable); name != "" {
		play(ctx, w.plan(order{Case: name}), engine.Caller{Tasks: os.Stdin, Answers: replies})
		return nil
	}
	var running sync.WaitGroup
	for decoder := json.NewDecoder(os.Stdin); ; {
		var o order
		if decoder.Decode(&o) != nil { // the command has gone, or wants no more
			stop()
			running.Wait()
			return nil
		}
		c := w.plan(o)
		running.Go(func() {
			result := play(ctx, c, w.caller(ctx, o))
			w.send(reply{Case: o.Case, Result: &result, Page: result.Page})
		})
	}
}

// EndSignals are those with which a user or a CI system ends the command.
var EndSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

// A worker is a process that runs cases for the command.
type worker struct {
	Job
	base engine.Spec
	// cases are planned for the first order, and share their runs.
	cases []engine.Case

	sending sync.Mutex
	replies io.Writer
}

func (w *worker) send(r reply) {
	data, err := json.Marshal(r)
	if err != nil { // this holds only text
		data, _ = json.Marshal(reply{Case: r.Case, Result: new(noVerdict("internal error: " + err.Error()))})
	}
	w.sending.Lock()
	defer w.sending.Unlock()
	fmt.Fprintf(w.replies, "\n%s%s\n", replyMark, data)
}

// plan returns the case of an order.
func (w *worker) plan(o order) engine.Case {
	spec, inputs, cases := w.base, w.Inputs, w.cases
	if w.Operator != nil {
		spec.Pool = scheduler.NewPool(o.Copies)
	}
	var err error
	if o.Replay != "" {
		spec.Search.Replay, inputs.Only = o.Replay, []string{o.Case}
		spec.RetryWait = cmp.Or(o.RetryWait, spec.RetryWait)
		cases, err = Plan(spec, inputs)
	} else if cases == nil {
		w.cases, err = Plan(spec, inputs)
		cases = w.cases
	}
	if i := slices.IndexFunc(cases, func(c engine.Case) bool { return c.Name == o.Case }); i >= 0 {
		return cases[i]
	}
	err = cmp.Or(err, errors.New("the case has gone from its file since the command began"))
	return engine.Case{Run: func(context.Context, string, engine.Caller) engine.Result { return noVerdict(err.Error()) }}
}

func (w *worker) caller(ctx context.Context, o order) engine.Caller {
	caller := engine.Caller{
		Command:  func(replayFile string, _ uint64) string { return w.command(o.Case, replayFile) },
		Progress: func(line string) { w.send(reply{Case: o.Case, News: line}) },
		YAML:     true, KnowsLimits: true, AcceptWith: "--accept", Rights: o.Rights,
	}
	if w.Operator == nil && isLong(o.Case) {
		caller.Worker = func() (*exec.Cmd, error) { return w.helper(ctx, o.Case) }
	}
	return caller
}

// helper returns the command for a copy of this process that helps with the search of a case.
func (w *worker) helper(ctx context.Context, name string) (*exec.Cmd, error) {
	self, err := os.Executable()
	cmd := exec.CommandContext(ctx, self, firstArgs...)
	cmd.Env = append(os.Environ(), jobVariable+"="+w.file(), helpVariable+"="+name)
	cmd.Cancel = func() error {
		if cmd.Process.Signal(os.Interrupt) != nil { // Windows has no such signal
			return cmd.Process.Kill()
		}
		return nil
	}
	return cmd, err
}

// firstArgs are the arguments of this process, which an operator's main may change.
var firstArgs = slices.Clone(os.Args[1:])

// play returns the case's verdict. It outlives a panic, so that the operator is still stopped.
func play(ctx context.Context, c engine.Case, caller engine.Caller) (result engine.Result) {
	defer func() {
		if cause := recover(); cause != nil {
			result = noVerdict(fmt.Sprintf("internal error: %q\n%s", fmt.Sprint(cause), debug.Stack()))
		}
	}()
	return c.Run(ctx, c.Name, caller)
}

func noVerdict(why string) engine.Result {
	return engine.Result{Status: engine.Unjudged, Text: "seatrial: " + redact.Lines(why)}
}
