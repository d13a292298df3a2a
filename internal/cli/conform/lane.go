package conform

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine"
)

// A lane runs cases. It is safe for concurrent use.
type lane interface {
	// run returns the verdict. If ctx ends first, the lane's other cases end too, and it can run no more.
	run(ctx context.Context, o order, news func(string)) engine.Result
	close()
}

// A processLane is a process that works on a job. It starts with its first case, and again after it has died.
type processLane struct {
	command func() *exec.Cmd

	mu      sync.Mutex
	process *process
}

// A process is one life of a lane.
type process struct {
	orders io.WriteCloser
	// listeners maps each case that is running to the function that takes its replies.
	listeners sync.Map
	// ended is closed once the process has, and how then says in what way.
	ended chan struct{}
	how   string
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	var complaint head
	cmd.Stderr, cmd.WaitDelay = &complaint, time.Second // something that the operator has started may hold the pipe open
	orders, errIn := cmd.StdinPipe()
	replies, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{orders: orders, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		p.listen(bufio.NewReader(replies))
		orders.Close()
		_, _ = io.Copy(io.Discard, replies)
		_ = cmd.Wait() // ProcessState says how it ended
		p.how = fmt.Sprintf("the process that ran the case ended (%s)\n%s", cmd.ProcessState, complaint.brief())
	}()
	return p, nil
}

// listen hands the replies out, until they end or one cannot be read.
func (p *process) listen(replies *bufio.Reader) {
	for {
		line, err := replies.ReadBytes('\n')
		data, marked := bytes.CutPrefix(line, []byte(replyMark))
		var r reply
		if err != nil || marked && json.Unmarshal(data, &r) != nil {
			return
		}
		if listener, ok := p.listeners.Load(r.Case); ok && marked {
			listener.(func(reply))(r)
		}
	}
}

// send gives the order to the lane's process, which it starts if there is none.
func (l *processLane) send(o order, listener func(reply)) (_ *process, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.process != nil {
		select {
		case <-l.process.ended:
			l.process = nil
		default:
		}
	}
	if l.process == nil {
		if l.process, err = startProcess(l.command()); err != nil {
			return nil, err
		}
	}
	l.process.listeners.Store(o.Case, listener)
	_ = json.NewEncoder(l.process.orders).Encode(o) // if it fails the process ends, which says more
	return l.process, nil
}

func (l *processLane) run(ctx context.Context, o order, news func(string)) engine.Result {
	verdict := make(chan engine.Result, 1)
	p, err := l.send(o, func(r reply) {
		if r.Result == nil {
			news(r.News)
			return
		}
		r.Result.Page = r.Page
		verdict <- *r.Result
	})
	if err != nil {
		return noVerdict(err.Error())
	}
	defer context.AfterFunc(ctx, func() { p.orders.Close() })()
	select {
	case result := <-verdict:
		return result
	case <-p.ended:
	}
	if len(verdict) > 0 { // it came just before the end
		return <-verdict
	}
	return noVerdict(p.how)
}

func (l *processLane) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.process != nil {
		l.process.orders.Close()
		<-l.process.ended
	}
}

// A head keeps the first megabytes of what is written to it.
type head struct{ text []byte }

func (h *head) Write(p []byte) (int, error) {
	if len(h.text) < 8<<20 {
		h.text = append(h.text, p...)
	}
	return len(p), nil
}

// brief leaves out the middle, where a fatal error lists every goroutine.
func (h *head) brief() []byte {
	const kept = 25
	lines := bytes.Split(bytes.TrimSpace(h.text), []byte("\n"))
	if len(lines) > 2*kept {
		lines = append(append(lines[:kept:kept], []byte("...")), lines[len(lines)-kept:]...)
	}
	return bytes.Join(lines, []byte("\n"))
}
