package scheduler

import (
	"context"
	"runtime"
	"time"
)

// callTime passes with each API call.
const callTime = time.Millisecond

// A virtualPace runs in a bubble, where the run sees every goroutine and timer, and so has nothing to guess.
type virtualPace struct{ run *run }

func (p virtualPace) wait() bool                                  { return p.run.bubble.Wait() }
func (p virtualPace) sleep(d time.Duration, wake <-chan struct{}) { p.run.bubble.Sleep(d, wake) }
func (virtualPace) awaitExit(<-chan struct{})                     {}

// stopRetrying ends the goroutine, whose retries would keep the bubble from ending.
func (virtualPace) stopRetrying() { runtime.Goexit() }

func (p virtualPace) finish(exited <-chan struct{}, closeCluster func()) {
	p.wait()
	closeCluster()
	p.sleep(time.Minute, exited)
	p.sleep(time.Minute, nil) // for goroutines that end after a back-off
}

func (p virtualPace) horizon() time.Duration        { return p.run.cfg.Horizon }
func (p virtualPace) longestWait() time.Duration    { return max(p.run.cfg.Horizon, time.Hour) }
func (virtualPace) maxSpin() int                    { return 20_000 }
func (virtualPace) backOff(exits int) time.Duration { return time.Second << min(exits, 8) }

func (p virtualPace) afterCall() {
	if !p.run.bubble.Contended() {
		p.run.unlocked(func() { p.sleep(callTime, nil) })
	}
}

func (virtualPace) lingers(*action, time.Time) bool                          { return false }
func (virtualPace) expect(time.Duration)                                     {}
func (virtualPace) listenAgain()                                             {}
func (virtualPace) appendWakes(moments []time.Time, _ time.Time) []time.Time { return moments }
func (virtualPace) died(*instance)                                           {}

func (virtualPace) forProcess(ctx context.Context) context.Context { return closingConnections{ctx} }
