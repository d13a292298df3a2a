package crash

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble/stacks"
	"github.com/seatrial-dev/seatrial/internal/engine/manual"
)

const (
	fromEarlierRun = `used a channel, context, timer or connection that belongs to an earlier run.
  Each run has a virtual clock of its own, and Go ends the process when something crosses from one to another.
  A context that was made before the search belongs to the first run that waits on it.
  Make it in Setup or Reset, use the context that Reconcile is given (in Setup, context.Background()), or set RealClock.`
	fromOutside = `runs outside the simulation, and used a channel, context, timer or connection that belongs to a run.
  Each run has a virtual clock of its own, and Go ends the process when something crosses its edge.
  That happens when a controller shares a client, a server or a context with the rest of the test.
  Make it in Setup or Reset and share it with nothing else, give the controller a fake, or set RealClock.`
	overHTTP = `serves an HTTP connection from before the run, and a controller sent a request over it.
  Each run has a virtual clock of its own, and Go ends the process when something crosses its edge.
  Give the controller an http.Client with a Transport of its own, made in Setup, or call CloseIdleConnections
  on the shared client (often http.DefaultClient) before the search, or set RealClock.`
)

// account explains a dump. It returns "" if the process ended well, or for a reason that has nothing to do with runs.
func account(run, dump string) string {
	all := stacks.Parse(dump)
	switch {
	case len(all) > 0 && crossedABubble(dump):
	case len(all) > 0 && run != "":
		return fmt.Sprintf("\nseatrial: the process ended during this run: %s\n  %s\n", run, manual.SeeTroubleshooting)
	default:
		return ""
	}
	g := all[0]
	who, what := g.Top, fromOutside
	if g.Site != "" {
		who = "the code at " + g.Site
	}
	switch {
	case g.Bubble != 0:
		what = fromEarlierRun
	case strings.HasPrefix(g.Top, "net/http.") && g.Site == "":
		what = overHTTP
	}
	return fmt.Sprintf("\nseatrial: the fatal error above arose because %s %s\n  The run under way: %s\n  %s\n",
		who, what, cmp.Or(run, "none"), manual.SeeTroubleshooting)
}

// crossedABubble tells the fatal errors of testing/synctest from the other ends of a process. The runtime
// does not pass on an error's message. But a panic, a signal and a fault of the runtime all print something
// before the first goroutine, and the remaining errors come from a map or a lock.
func crossedABubble(dump string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(dump), "\n\n")
	header, frames, _ := strings.Cut(first, "\n")
	if !strings.HasPrefix(header, "goroutine ") || !strings.Contains(header, "[running") {
		return false
	}
	for line := range strings.Lines(frames) {
		name, _, _ := strings.Cut(line, "(")
		if strings.HasPrefix(line, "\t") || name == "runtime.fatal" || name == "sync.fatal" {
			continue
		}
		return strings.HasPrefix(line, "sync.(*WaitGroup)") || strings.HasPrefix(line, "sync.(*Cond)") ||
			!slices.ContainsFunc([]string{"internal/", "sync.", "runtime.throw", "runtime.map"},
				func(prefix string) bool { return strings.HasPrefix(line, prefix) })
	}
	return false
}
