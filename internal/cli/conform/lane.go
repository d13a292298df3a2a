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
	"time"
)

// A lane runs one case after another.
type lane interface {
	// run returns the last reply. If ctx ends first, the lane can run no further case.
	run(ctx context.Context, o order, news func(string)) reply
	close()
}

// A processLane is a process that works on a job. It starts with its first case, and again after it has died.
type processLane struct {
	command func() *exec.Cmd

	cmd       *exec.Cmd
	orders    io.WriteCloser
	replies   *bufio.Reader
	complaint head
}

func (l *processLane) start() error {
	cmd := l.command()
	l.complaint.Reset()
	cmd.Stderr, cmd.WaitDelay = &l.complaint, time.Second // something that the operator has started may hold the pipe open
	orders, errIn := cmd.StdinPipe()
	replies, errOut := cmd.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	l.cmd, l.orders, l.replies = cmd, orders, bufio.NewReader(replies)
	return nil
}

func (l *processLane) run(ctx context.Context, o order, news func(string)) reply {
	if l.cmd == nil {
		if err := l.start(); err != nil {
			return reply{Result: new(noVerdict(err.Error()))}
		}
	}
	orders := l.orders
	err := json.NewEncoder(orders).Encode(o)
	defer context.AfterFunc(ctx, func() { orders.Close() })()
	for err == nil {
		var line []byte
		var r reply
		if line, err = l.replies.ReadBytes('\n'); !bytes.HasPrefix(line, []byte(replyMark)) {
			continue
		}
		if err = json.Unmarshal(line[len(replyMark):], &r); err == nil && r.Result != nil {
			r.Result.Page = r.Page
			return r
		} else if err == nil {
			news(r.News)
		}
	}
	cmd := l.cmd
	l.close()
	return reply{
		Result: new(noVerdict(fmt.Sprintf("the process that ran the case ended (%s)\n%s",
			cmd.ProcessState, l.complaint.brief()))),
	}
}

func (l *processLane) close() {
	if l.cmd != nil {
		l.orders.Close()
		_, _ = io.Copy(io.Discard, l.replies)
		_ = l.cmd.Wait() // ProcessState says how it ended
		l.cmd = nil
	}
}

// A head keeps the first megabytes of what is written to it.
type head struct{ text []byte }

func (h *head) Reset() { h.text = nil }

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
