package scheduler

import (
	"context"
	"time"
)

// A pace is all that differs between a run in virtual time and one in real time.
type pace interface {
	// wait returns once the last action has had its effects. It returns false if the run has been given up.
	// It is called without the run's mutex, as are sleep, awaitExit, stopRetrying and finish.
	wait() bool
	// sleep lets d pass, or less if wake is ready first. It may return early.
	sleep(d time.Duration, wake <-chan struct{})
	// awaitExit waits for a dead process to let go of what its successor needs, such as a port.
	awaitExit(ended <-chan struct{})
	// stopRetrying is called on a goroutine of a dead process that retries its calls without end.
	stopRetrying()
	// finish closes the cluster and lets the dead instances end, which closes exited.
	finish(exited <-chan struct{}, closeCluster func())

	// forProcess adds to the context of a process what it needs to do real I/O.
	forProcess(context.Context) context.Context
	// horizon is how long nothing must change for the run to be at rest.
	horizon() time.Duration
	// longestWait is how long the run waits for something that must come, such as the end of a reconcile.
	longestWait() time.Duration
	// maxSpin is how many actions may follow each other with no change and no wait.
	maxSpin() int
	// backOff is how long a process stays down after it has exited that many times.
	backOff(exits int) time.Duration
	// afterCall allows for the time that an API call, and the work after it, may take.
	afterCall()
	// lingers puts a delayed action off once more although nothing else can run, and reports whether it did.
	lingers(a *action, now time.Time) bool
	// expect says that a process may take d to react, in a way that the run cannot see.
	expect(d time.Duration)
	// listenAgain says that a process may take a whole horizon to react.
	listenAgain()
	// appendWakes adds the moments at which the run must look again at something that it cannot see.
	appendWakes(moments []time.Time, now time.Time) []time.Time
	// died is told of each instance that is killed before the run ends.
	died(*instance)
}
