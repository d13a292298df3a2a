package bubble

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Stall says what stopped a bubble's clock.
type Stall struct {
	// locked is set if nothing but a wait for a mutex of the user's is in the way.
	locked bool
	// site is the line of the user's code at fault, where there is one.
	site    string
	message string
}

func (s *Stall) Error() string { return s.message }

const (
	watchInterval = 100 * time.Millisecond
	lockInterval  = 100 * time.Microsecond
	// libraryPatience multiplies the timeout while only library code is busy:
	// compiling a large schema on a loaded machine is slow, but it ends.
	libraryPatience = 12
)

// watch waits for the bubble to end or stall. It counts its own ticks rather
// than wall time, so a suspended or starved process is not taken for a stall.
func (b *Bubble) watch(done <-chan error) error {
	limit := cmp.Or(b.opts.StallTimeout, 5*time.Second)
	timer := time.NewTimer(0)
	defer timer.Stop()
	var seen uint64
	var idle, blamed time.Duration
	for {
		interval := watchInterval
		if b.opts.Locks.Load() && idle < watchInterval {
			interval = lockInterval + idle
		}
		timer.Reset(interval)
		select {
		case err := <-done:
			return err
		case <-timer.C:
		}
		if now := b.progress.Load(); now != seen {
			seen, idle, blamed = now, 0, 0
			continue
		}
		idle += interval
		stall := diagnose(b.Goroutines())
		if stall.locked {
			b.opts.Locks.Store(true)
			b.nudge()
		}
		if stall.site != "" {
			blamed += interval
		}
		if blamed >= limit && stall.site != "" || idle >= limit*libraryPatience {
			b.abandoned.Store(true)
			return stall
		}
	}
}

// diagnose names the goroutine that keeps the clock from moving.
func diagnose(all []Goroutine) *Stall {
	var busy, locked, outside []Goroutine
	for _, g := range all {
		switch {
		case g.durable() || slices.Contains([]string{"synctest.Run", "synctest.Wait"}, g.State):
		case g.busy():
			busy = append(busy, g)
		case g.waitsForMutex():
			locked = append(locked, g)
		default:
			outside = append(outside, g)
		}
	}
	if g, ok := blame(busy); ok {
		return &Stall{site: g.Site, message: fmt.Sprintf(
			"the code at %s keeps running and never blocks: it loops for ever, or needs a longer StallTimeout", g.Site)}
	}
	if len(busy) > 0 {
		return &Stall{message: fmt.Sprintf("%s keeps running and never blocks", busy[0].top)}
	}
	if g, ok := blame(outside); ok {
		return &Stall{site: g.Site, message: fmt.Sprintf("the code at %s is blocked (%s) %s", g.Site, g.State, outsideAdvice)}
	}
	if g, ok := blame(locked); ok {
		return &Stall{locked: g.lockedByUser && len(outside) == 0, site: g.Site, message: fmt.Sprintf(
			"the code at %s waits for a mutex that is not released: it is deadlocked, or the holder sleeps, "+
				"and the virtual clock cannot move while a goroutine waits for a mutex%s", g.Site, holders(all))}
	}
	if stuck := append(outside, locked...); len(stuck) > 0 {
		g := stuck[0]
		site := cmp.Or(origin(g, all), "a library")
		return &Stall{site: site, message: fmt.Sprintf("a goroutine started by %s is blocked (%s) in %s, %s", site, g.State, g.top, outsideAdvice)}
	}
	return &Stall{message: "a timer fires so often that the virtual clock barely moves" + holders(all)}
}

const outsideAdvice = "on something outside the simulation, such as real I/O, wait.NeverStop or a channel made before the run, " +
	"which stops the virtual clock. Give the controller a fake, make the channel in Setup, or set RealClock"

func blame(gs []Goroutine) (Goroutine, bool) {
	i := slices.IndexFunc(gs, func(g Goroutine) bool { return g.Site != "" })
	if i < 0 {
		return Goroutine{}, false
	}
	return gs[i], true
}

// origin says which of the user's code started a library's goroutine, such as the reader of a connection.
func origin(g Goroutine, all []Goroutine) string {
	for _, other := range all {
		library, _, _ := strings.Cut(other.top, ".")
		if other.Site != "" && (other.ID == g.parent || library == "net/http" || library == "net" || library == "database/sql") {
			return "the code at " + other.Site
		}
	}
	if g.mark != "" {
		return "the code that follows " + g.mark
	}
	return ""
}

// holders lists where the user's other goroutines are waiting.
func holders(all []Goroutine) string {
	var sites []string
	for _, g := range all {
		if g.durable() && g.Site != "" && !slices.Contains(sites, g.Site) {
			sites = append(sites, g.Site)
		}
	}
	if len(sites) == 0 {
		return ""
	}
	return " (other goroutines wait at " + strings.Join(sites, ", ") + ")"
}
