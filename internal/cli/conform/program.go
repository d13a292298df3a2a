package conform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/cli/operator"
)

// A Subject is the operator under test. Earlier and Close may be nil.
type Subject struct {
	Start func(context.Context, *rest.Config) error
	// Earlier starts the earlier version, if the job has one.
	Earlier func(context.Context, *rest.Config) error
	Close   func()
}

// Program opens the subject of a job that has an Operator.
func (j Job) Program() (Subject, error) {
	if j.Earlier != "" || j.Overlap != 0 {
		if _, err := exec.LookPath(j.Earlier); err != nil {
			return Subject{}, fmt.Errorf("--upgrade-from needs the binary of an earlier version: %w", err)
		}
	}
	if j.Overlap != 0 && j.Operator.HasFixedPort() {
		return Subject{}, errors.New("two versions cannot serve webhooks on one port, so leave out " +
			"--upgrade-overlap, or give the operator {webhook-port} in an argument")
	}
	c := &copies{job: j}
	first, err := c.take()
	if err != nil {
		c.close()
		return Subject{}, err
	}
	c.release(first)
	return Subject{Start: c.starter(j.Operator.Command[0]), Earlier: c.starter(j.Earlier), Close: c.close}, nil
}

// copies gives each life of the operator surroundings that no other life is using.
type copies struct {
	job Job

	mu        sync.Mutex
	all, idle []*operator.Operator
	logs      []*os.File
	closed    bool
}

func (c *copies) starter(program string) func(context.Context, *rest.Config) error {
	return func(ctx context.Context, config *rest.Config) error {
		op, err := c.take()
		if err != nil {
			return err
		}
		defer c.release(op)
		return op.Start(ctx, config, program)
	}
}

func (c *copies) take() (*operator.Operator, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	options := *c.job.Operator
	switch {
	case len(c.all) > 0 && (c.closed || options.HasFixedPort()): // its lives take turns, and once closed it has none
		return c.all[0], nil
	case len(c.idle) > 0:
		op := c.idle[0]
		c.idle = c.idle[1:]
		return op, nil
	}
	// If the file cannot be written, the failure is tried again alone.
	options.PortTaken = func() { _ = os.WriteFile(c.job.crowded(), nil, 0o600) }
	if c.job.KeepLog {
		log, err := c.job.NewLog()
		if err != nil {
			return nil, err
		}
		options.Log, c.logs = log, append(c.logs, log)
	}
	op, err := operator.New(options)
	if err == nil {
		c.all = append(c.all, op)
	}
	return op, err
}

func (c *copies) release(op *operator.Operator) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.idle, op) {
		c.idle = append(c.idle, op)
	}
}

func (c *copies) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, op := range c.all {
		op.Close()
	}
	for _, log := range c.logs {
		log.Close()
	}
}
