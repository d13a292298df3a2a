package bubble

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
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

// diagnose names the goroutine that keeps the clock from moving.
func diagnose(all []Goroutine) *Stall {
	var busy, locked, outside []Goroutine
	for _, g := range all {
		switch {
		case g.Durable() || slices.Contains([]string{"synctest.Run", "synctest.Wait"}, g.State):
		case g.Busy():
			busy = append(busy, g)
		case g.WaitsForMutex():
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
		return &Stall{message: fmt.Sprintf("%s keeps running and never blocks", busy[0].Top)}
	}
	if g, ok := blame(outside); ok {
		return &Stall{
			site: g.Site, message: fmt.Sprintf("the code at %s is blocked (%s) %s", g.Site, g.State, outsideAdvice),
		}
	}
	if g, ok := blame(locked); ok {
		return &Stall{locked: g.SiteIsTop && len(outside) == 0, site: g.Site, message: fmt.Sprintf(
			"the code at %s waits for a mutex that is not released: it is deadlocked, or the holder sleeps, "+
				"and the virtual clock cannot move while a goroutine waits for a mutex%s. %s",
			g.Site, holders(all), mutexAdvice)}
	}
	if stuck := append(outside, locked...); len(stuck) > 0 {
		g := stuck[0]
		site := cmp.Or(origin(g, all), "a library")
		return &Stall{
			site: site, message: fmt.Sprintf("a goroutine started by %s is blocked (%s) in %s, %s",
				site, g.State, g.Top, outsideAdvice),
		}
	}
	return &Stall{message: "a timer fires so often that the virtual clock barely moves" + holders(all)}
}

const mutexAdvice = "If the holder sleeps, as RetryOnConflict does between attempts, release the mutex first, " +
	"give the controller one worker in this test, or set RealClock"

const outsideAdvice = "on something outside the simulation, such as real I/O, " +
	"wait.NeverStop or a channel made before the run, " +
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
		library, _, _ := strings.Cut(other.Top, ".")
		connects := library == "net/http" || library == "net" || library == "database/sql"
		if other.Site != "" && (other.ID == g.Parent || connects) {
			return "the code at " + other.Site
		}
	}
	if mark := g.Label(markLabel); mark != "" {
		return "the code that follows " + mark
	}
	return ""
}

// holders lists where the user's other goroutines are waiting.
func holders(all []Goroutine) string {
	var sites []string
	for _, g := range all {
		if g.Durable() && g.Site != "" && !slices.Contains(sites, g.Site) {
			sites = append(sites, g.Site)
		}
	}
	if len(sites) == 0 {
		return ""
	}
	return " (other goroutines wait at " + strings.Join(sites, ", ") + ")"
}
