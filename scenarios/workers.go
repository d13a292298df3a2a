package scenarios

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// jobVariable turns a copy of the test binary into a worker.
const jobVariable = "SEATRIAL_WORKER"

// A job is one process's part of one search.
type job struct {
	Test             string
	Ordinal, Process int
	// Answer is the file that the worker writes its answer to.
	Answer string
}

type answer struct {
	Summary search.Summary
	// Plan is that of the run that did not pass, and Err says why if there is no such run.
	Plan   *trace.Plan
	Number int
	Err    string
}

func (s *session) job() (j job, isWorker bool) {
	return j, json.Unmarshal([]byte(os.Getenv(jobVariable)), &j) == nil
}

// work does the job, if it is for this search. A worker leaves all others to its parent.
func (s *session) work(j job) {
	if j.Test != s.t.Name() || j.Ordinal != s.ordinal {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() { // the parent closes the pipe to stop us, also by dying
		_, _ = io.Copy(io.Discard, os.Stdin)
		cancel()
	}()
	var a answer
	if found := s.Explore(ctx, s.options(j.Process)); found != nil && found.Run != nil {
		a.Plan, a.Number = &found.Run.Plan, found.Number
	} else if found != nil {
		a.Err = found.Err.Error()
	}
	a.Summary = s.Summary()
	data, err := json.Marshal(a)
	if err = errors.Join(err, trace.WriteWhole(j.Answer, data)); err != nil {
		s.t.Fatalf("seatrial: %v", err)
	}
}

// workers are the other processes of a search.
type workers struct {
	// ctx ends when one of them has found something.
	ctx     context.Context
	stop    context.CancelFunc
	done    sync.WaitGroup
	answers []answer
}

func (s *session) startWorkers(ctx context.Context) *workers {
	w := &workers{answers: make([]answer, s.search.Processes-1)}
	w.ctx, w.stop = context.WithCancel(ctx)
	flag, pattern := selection(s.t.Name())
	for i := range w.answers {
		w.done.Go(func() {
			a, err := runWorker(w.ctx, job{Test: s.t.Name(), Ordinal: s.ordinal, Process: i + 1}, flag+"="+pattern)
			if err != nil {
				a.Err = fmt.Sprintf("process %d of the search: %v", i+2, err)
			}
			if w.answers[i] = a; a.Plan != nil || a.Err != "" {
				w.stop()
			}
		})
	}
	return w
}

func runWorker(ctx context.Context, j job, selection string) (a answer, err error) {
	dir, err := os.MkdirTemp("", "seatrial-worker-")
	if err != nil {
		return a, err
	}
	defer os.RemoveAll(dir)
	binary, err := os.Executable()
	if err != nil {
		return a, err
	}
	j.Answer = filepath.Join(dir, "answer.json")
	encoded, _ := json.Marshal(j) // strings and numbers
	var output bytes.Buffer
	cmd := exec.Command(binary, selection)
	// A run does one thing at a time, and waking other processors for it costs a fifth. The user's own setting wins.
	cmd.Env = slices.Concat([]string{"GOMAXPROCS=1"}, os.Environ(), []string{jobVariable + "=" + string(encoded)})
	cmd.Stdout, cmd.Stderr = &output, &output
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return a, err
	}
	defer context.AfterFunc(ctx, func() { pipe.Close() })()
	exit := cmd.Run()
	data, err := os.ReadFile(j.Answer)
	if err != nil && ctx.Err() != nil {
		return a, nil // it got the user's interrupt too
	} else if err != nil {
		return a, fmt.Errorf("it gave no answer: %w\n%s", errors.Join(exit, err), output.Bytes()[max(output.Len()-4096, 0):])
	}
	return a, json.Unmarshal(data, &a)
}

// collect waits for the workers, and merges their answers with the parent's own finding.
func (w *workers) collect(s *session, found *search.Finding) (search.Summary, *search.Finding, error) {
	if found != nil {
		w.stop()
	}
	w.done.Wait()
	w.stop()
	summary := s.Summary()
	for _, a := range w.answers {
		if summary.Passed > 0 {
			summary.Merge(a.Summary)
		}
		switch {
		case found != nil:
		case a.Err != "":
			return summary, nil, errors.New(a.Err)
		case a.Plan != nil:
			found = &search.Finding{Result: s.Try(*a.Plan, nil), Number: a.Number, Saved: -1}
			if found.Passed() {
				return summary, nil, errors.New("another process of the search found a failure that does not replay in this one; search with one process to see it")
			}
		}
	}
	return summary, found, nil
}
