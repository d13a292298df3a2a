package conform

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/cli/operator"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/bubble/crash"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// An order asks a process to run one case.
type order struct {
	Case string
	// Replay, if not "", is a replay file to run in place of the case's search.
	Replay string
	// Alone forbids further processes, each of which would run a copy of the operator.
	Alone bool
	// Rights are those that the operator has needed in other cases.
	Rights map[trace.Right]bool
}

// replyMark starts each line in which a process replies. Its output may hold anything else too.
const replyMark = "seatrial-reply: "

// A reply is news of a case or, at its end, the verdict.
type reply struct {
	News   string         `json:",omitempty"`
	Result *engine.Result `json:",omitempty"`
	// Page is the part of the result that its JSON leaves out.
	Page []byte `json:",omitempty"`
}

// A Subject is the operator under test. Webhooks and Close may be nil.
type Subject struct {
	Start    func(context.Context, *rest.Config) error
	Webhooks scheduler.Webhooks
	Close    func()
	// Earlier starts the earlier version, if the job has one.
	Earlier func(context.Context, *rest.Config) error
}

// Program opens the subject of a job that has an Operator.
func (j Job) Program(log *os.File) (Subject, error) {
	options := *j.Operator
	options.PortTaken = func() { _ = os.WriteFile(j.crowded(), nil, 0o600) } // or else the failure is tried again alone
	if j.KeepLog && log != nil {
		options.Log = log
	}
	op, err := operator.New(options)
	if err != nil {
		return Subject{}, err
	}
	return j.withEarlier(op, options)
}

// Work does what standard input asks, until that ends, and returns an exit status.
// Open gets a file for the operator's output.
func (j Job) Work(open func(log *os.File) (Subject, error)) int {
	// Open may redirect these two, and the monitor of crashes must have the real one.
	replies, complaints := new(*os.Stdout), new(*os.Stderr)
	crash.During("")()
	if err := j.work(open, replies); err != nil {
		fmt.Fprintln(complaints, err)
		return 2
	}
	return 0
}

func (j Job) work(open func(*os.File) (Subject, error), replies io.Writer) error {
	ctx, stop := signal.NotifyContext(context.Background(),
		os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	// A reply to a command that has gone must not prevent the clean-up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	log, err := os.OpenFile(filepath.Join(j.Dir, strings.Replace(logPattern, "*", strconv.Itoa(os.Getpid()), 1)),
		os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	subject, err := open(log)
	if err != nil {
		return err
	}
	if subject.Close != nil {
		defer subject.Close()
	}
	w := &worker{Job: j, base: j.Spec(), replies: replies}
	w.base.Processes, w.base.Webhooks = []scheduler.Process{{Name: "controller", Start: subject.Start}}, subject.Webhooks
	if w.base.Earlier != nil {
		w.base.Earlier.Start = subject.Earlier
	}
	if w.cases, err = Plan(w.base, j.Inputs); err != nil {
		return err
	}
	if name := os.Getenv(helpVariable); name != "" {
		play(ctx, named(w.cases, name), engine.Caller{Tasks: os.Stdin, Answers: replies})
		return nil
	}
	orders := make(chan order)
	go func() {
		defer close(orders)
		defer stop() // the command has gone, or wants no more
		for decoder := json.NewDecoder(os.Stdin); ; {
			var o order
			if decoder.Decode(&o) != nil {
				return
			}
			orders <- o
		}
	}()
	for o := range orders {
		result := w.carryOut(ctx, o)
		w.send(reply{Result: &result, Page: result.Page})
	}
	return nil
}

// A worker is a process that runs cases for the command.
type worker struct {
	Job
	base    engine.Spec
	cases   []engine.Case
	replies io.Writer
}

func (w *worker) send(r reply) {
	data, err := json.Marshal(r)
	if err != nil {
		data, _ = json.Marshal(reply{Result: new(noVerdict("internal error: " + err.Error()))}) // it holds only text
	}
	fmt.Fprintf(w.replies, "\n%s%s\n", replyMark, data)
}

func (w *worker) carryOut(ctx context.Context, o order) engine.Result {
	cases := w.cases
	if o.Replay != "" {
		spec, inputs := w.base, w.Inputs
		spec.Search.Replay, inputs.Only = o.Replay, []string{o.Case}
		var err error
		if cases, err = Plan(spec, inputs); err != nil {
			return noVerdict(err.Error())
		}
	}
	caller := engine.Caller{
		Command:  func(replayFile string, _ uint64) string { return w.command(o.Case, replayFile) },
		Progress: func(line string) { w.send(reply{News: line}) },
		YAML:     true, KnowsLimits: true, AcceptWith: "--accept", Rights: o.Rights,
	}
	if !o.Alone && isLong(o.Case) {
		caller.Worker = func() (*exec.Cmd, error) { return w.helper(ctx, o.Case) }
	}
	return play(ctx, named(cases, o.Case), caller)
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

// named returns a case that the command has found in the same plan.
func named(cases []engine.Case, name string) engine.Case {
	if i := slices.IndexFunc(cases, func(c engine.Case) bool { return c.Name == name }); i >= 0 {
		return cases[i]
	}
	return engine.Case{Run: func(context.Context, string, engine.Caller) engine.Result {
		return noVerdict("the case has gone from its file since the command began")
	}}
}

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
