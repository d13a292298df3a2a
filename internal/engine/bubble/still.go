package bubble

import (
	"iter"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A goroutine that waits for a mutex is not idle to synctest, so while the holder is
// parked, synctest.Wait never returns and no timer fires. The watchdog sees that in the
// goroutine states, and nudges the waiting scheduler so that it can release the holder.
//
// Nothing outside a bubble may use its channels. So the nudge is sent by a coroutine that
// was made inside, and that the watchdog resumes.
type nudger struct {
	mu     sync.Mutex
	resume func() (struct{}, bool)
	nudges chan struct{}
}

// start must be called inside the bubble, and so must the function that it returns.
func (n *nudger) start() func() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.nudges = make(chan struct{})
	var stop func()
	n.resume, stop = iter.Pull(func(yield func(struct{}) bool) {
		for more := true; more; more = yield(struct{}{}) {
			select {
			case n.nudges <- struct{}{}:
			default:
			}
		}
	})
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		stop()
	}
}

// nudge is called from outside. It switches to the coroutine from a bubble of its own:
// only then does the runtime count the coroutine as running, which keeps the first bubble's books right.
func (n *nudger) nudge() {
	n.mu.Lock()
	defer n.mu.Unlock()
	resumed, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		synctest.Test(new(testing.T), func(*testing.T) {
			go func() { <-resumed }() // keeps this bubble from looking deadlocked meanwhile
			n.resume()
			close(resumed)
		})
	}()
	<-ended
}

// Wait blocks until every other goroutine in the bubble is blocked, be it on a mutex of
// the user's. It returns false if the watchdog has given the bubble up meanwhile.
func (b *Bubble) Wait() bool {
	select {
	case <-b.idle: // left over from a Wait that was nudged, and stale by now
		b.idle = nil
	default:
	}
	if b.idle == nil {
		idle := make(chan struct{})
		b.idle = idle
		go func() {
			synctest.Wait()
			close(idle)
		}()
	}
	select {
	case <-b.idle:
		b.idle, b.contended = nil, false
	case <-b.nudges:
		b.contended = true
	}
	b.progress.Add(1)
	return !b.abandoned.Load()
}

// Sleep lets the clock run for d, or until wake is ready. It returns early if a wait for a mutex stops the clock.
func (b *Bubble) Sleep(d time.Duration, wake <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-b.nudges:
	}
	b.progress.Add(1)
}

// Contended reports, after Wait, whether a goroutine waits for a mutex, so that the clock cannot move.
func (b *Bubble) Contended() bool { return b.contended }

// Diagnose says what keeps the clock from moving.
func (b *Bubble) Diagnose() error {
	me := GoroutineID()
	var others []Goroutine
	for _, g := range b.Goroutines() {
		if g.ID != me {
			others = append(others, g)
		}
	}
	return diagnose(others)
}
