package engine

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/kube/heap"
)

// answerMark starts each line in which a worker answers. Its output may hold anything else too.
const answerMark = "seatrial-answer: "

// longSearch is how much work must be left for more processes to be worth their start.
const longSearch = 5 * time.Second

// Serve is the work of a process that [Caller.Worker] has started.
// It carries out the tasks that it reads, until there are no more.
func Serve(spec Spec, tasks io.Reader, answers io.Writer) error {
	s, err := open(context.Background(), spec)
	if err != nil {
		return err
	}
	return s.serve(tasks, answers)
}

func (s *session) serve(tasks io.Reader, answers io.Writer) error {
	if s.Prepare(s.options.Seed) != nil {
		return nil // the process that started this one sees the same, and tells the user
	}
	return s.answer(tasks, answers)
}

// answer carries out tasks until there are no more.
func (s *session) answer(tasks io.Reader, answers io.Writer) error {
	defer heap.Reserve()()
	for decoder := json.NewDecoder(tasks); ; {
		var task search.Task
		if decoder.Decode(&task) != nil { // the other process has finished, or died
			return nil
		}
		answer, err := json.Marshal(s.Do(task))
		if err == nil {
			_, err = fmt.Fprintf(answers, "\n%s%s\n", answerMark, answer)
		}
		if err != nil {
			return err
		}
	}
}

// errHelper takes the place of the verdict in a worker.
var errHelper = errors.New("this process only helps another")

// withWorkers makes a search, in as many processes as are wanted.
func (s *session) withWorkers(o search.Options, do func(context.Context, search.Options) search.Outcome) search.Outcome {
	defer heap.Reserve()()
	w := &workers{session: s}
	defer w.dismiss()
	o.Progress, o.Recruit = s.progress(), w.recruiter()
	return do(s.ctx, o)
}

// workers are the other processes of a search.
type workers struct {
	*session
	decided bool
	started []*worker
	// processors is what GOMAXPROCS was, if it has been lowered.
	processors int
}

// recruit starts the workers once it is clear that they are wanted.
func (w *workers) recruit(left time.Duration) (started []search.Worker) {
	caller, wanted := w.spec.Caller, w.options.Processes
	if w.decided || caller.Worker == nil || wanted == 0 && (left < longSearch || !w.traits.Exact) {
		return nil
	}
	w.decided = true
	if wanted == 0 {
		if wanted = min(runtime.GOMAXPROCS(0), 1+int(left/time.Second)); wanted > 1 && caller.WorkerRisk != "" {
			w.remarks = append(w.remarks,
				fmt.Sprintf("this search used one core, because %s. If that may run several times at once, "+
					"set SEATRIAL_PROCESSES=%d", caller.WorkerRisk, wanted))
			return nil
		}
	}
	for range wanted - 1 {
		one, err := startWorker(caller)
		if err != nil {
			w.remarks = append(w.remarks, "another process could not be started for the search: "+err.Error())
			break
		}
		w.started, started = append(w.started, one), append(started, one)
	}
	// A run does one thing at a time, and waking other processors for it costs a fifth.
	if len(started) > 0 && len(started)+1 >= runtime.GOMAXPROCS(0) {
		w.processors = runtime.GOMAXPROCS(1)
	}
	return started
}

// recruiter returns recruit for a search that is about to begin. Workers that were asked
// for start at once, so that they make their first runs while this process makes its own.
func (w *workers) recruiter() func(left time.Duration) []search.Worker {
	early := w.recruit(0)
	return func(left time.Duration) (started []search.Worker) {
		started, early = append(early, w.recruit(left)...), nil
		return started
	}
}

// dismiss lets the workers end, and tells of any that ended early.
func (w *workers) dismiss() {
	if w.processors > 0 {
		runtime.GOMAXPROCS(w.processors)
	}
	for _, one := range w.started {
		one.tasks.Close()
	}
	for _, one := range w.started {
		_, _ = io.Copy(io.Discard, one.answers)
		_ = one.cmd.Wait() // the rest of its test may fail, since it got no verdict
		if one.failed && w.ctx.Err() == nil {
			w.remarks = append(w.remarks, "another process of the search ended early, so this one did its share")
		}
	}
}

// A worker is one other process.
type worker struct {
	cmd     *exec.Cmd
	tasks   io.WriteCloser
	answers *bufio.Reader
	failed  bool
}

func startWorker(caller Caller) (*worker, error) {
	cmd, err := caller.Worker()
	if err != nil {
		return nil, err
	}
	cmd.Env = append([]string{"GOMAXPROCS=1"}, cmd.Environ()...) // the user's own setting wins
	tasks, errIn := cmd.StdinPipe()
	answers, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, err
	}
	return &worker{cmd: cmd, tasks: tasks, answers: bufio.NewReader(answers)}, cmd.Start()
}

// Do implements [search.Worker].
func (w *worker) Do(task search.Task) (r search.Report, err error) {
	err = json.NewEncoder(w.tasks).Encode(task)
	for err == nil {
		var line []byte
		if line, err = w.answers.ReadBytes('\n'); bytes.HasPrefix(line, []byte(answerMark)) {
			err = json.Unmarshal(line[len(answerMark):], &r)
			return r, err
		}
	}
	w.failed = true
	return r, err
}
