package report

import (
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

// story returns the lines that explain the failure. It leaves out fresh reads, timely
// events, reconciles that did nothing, and the detail of steps in which nothing went wrong.
func (f *Failure) story() []line {
	history := f.Run.History[:f.end()]
	var lines []line
	for start := 0; start < len(history); {
		end := start + 1
		for end < len(history) && history[end-1].Verb != trace.VerbRest {
			end++
		}
		lines = append(lines, f.chapter(history[start:end], end == len(history))...)
		start = end
	}
	lines = shorten(lines)
	var previous *trace.Entry
	for i, l := range lines {
		if l.text == "" { // only the lines that survive the cut are put into words
			lines[i] = f.line(l.entry)
		}
		if e := l.entry; e != nil {
			if previous != nil &&
				(e.Verb == trace.VerbReconcile && e.At-previous.At >= 5*time.Second ||
					slices.Contains(e.Moves, trace.Delay) && e.At-previous.At >= time.Second) {
				lines[i].text += fmt.Sprintf(", %v later", (e.At - previous.At).Round(time.Second))
			}
			previous = e
		}
	}
	return lines
}

// chapter tells the part of the history from one rest to the next.
func (f *Failure) chapter(entries []*trace.Entry, last bool) []line {
	marked := func(e *trace.Entry) bool { return len(e.Moves)+len(e.Injected) > 0 }
	eventful := last || slices.ContainsFunc(entries, func(e *trace.Entry) bool { return marked(e) || e.Stale != "" })
	probeFailed := last && !slices.ContainsFunc(entries, func(e *trace.Entry) bool { return e.Role == trace.User })
	// The reconcile that follows a fault is where the controller decides, even if it then does nothing.
	worthy, deciding, lastFailed := map[*trace.Pass]bool{}, false, false
	var latest *trace.Pass
	for _, e := range entries {
		if e.Pass != nil && (!e.Probing || probeFailed) {
			latest = e.Pass
			// An error that only repeats the last one, as retries do, is told once.
			failed := e.Verb == trace.VerbReturn && e.Failure != "" && !lastFailed
			if e.Verb == trace.VerbReturn {
				lastFailed = e.Failure != "" && !worthy[e.Pass]
			}
			if marked(e) || len(e.Changes) > 0 || e.Stale != "" || failed || deciding && e.Verb == trace.VerbReconcile {
				worthy[e.Pass] = true
			}
			deciding = deciding && e.Verb != trace.VerbReconcile
		}
		deciding = deciding || marked(e)
	}
	// Where no write to the object explains the failure, the last reconcile shows why there was none.
	if !last || slices.ContainsFunc(entries, func(e *trace.Entry) bool {
		return e.Role == trace.Controller &&
			slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return f.concerns(c.Key) })
	}) && latest != nil && latest.Done && latest.Err == nil {
		latest = nil
	}
	worthy[latest] = true

	// A built-in controller's write is part of the story if a reconcile that is told has read it.
	readLater := map[client.Object]bool{}
	for _, e := range entries {
		for _, obj := range e.Seen {
			readLater[obj.Object] = readLater[obj.Object] || e.Pass != nil && worthy[e.Pass]
		}
	}

	var lines []line
	skipped := 0
	overtakes := false // events are told while a reply is held back, since their order is then the point
	for _, e := range entries {
		overtakes = overtakes && e.Verb != trace.VerbReply || slices.Contains(e.Moves, trace.LateReply) ||
			slices.Contains(e.Moves, trace.SlowLostReply)
		var show bool
		switch {
		case f.blames(e):
			show = true
		case e.Verb == trace.VerbProbe:
			show = probeFailed || f.Run.Plan.ProbeAfter != 0
		case e.Probing && !probeFailed:
		case e.Role == trace.User:
			show = true
		case !eventful:
			show = slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return c.Old == nil && f.concerns(c.Key) })
			if !show {
				skipped += len(e.Changes)
			}
		case marked(e), e.Verb == trace.VerbHandle, e.Verb == trace.VerbReply:
			show = true
		case e.Verb == trace.VerbDeliver:
			show = overtakes
		case e.Role == trace.Builtin:
			show = slices.ContainsFunc(e.Changes, func(c trace.Change) bool {
				return e.Actor == "collector" || changeVerb(c) == "delete" || f.concerns(c.Key) || readLater[c.New]
			})
		case e.Role == trace.Harness:
			show = e.Verb != trace.VerbRest && (e.Text != "starts" || e.Steps > 0)
		case e.Role == trace.Controller && e.Pass == nil:
			show = len(e.Changes) > 0 || e.Failure != ""
		case e.Role == trace.Controller:
			isRead := e.Verb == "get" || e.Verb == "list"
			show = worthy[e.Pass] &&
				(!isRead || e.Stale != "" || e.Failure != "" || len(e.Seen) > 0 && e.Pass == latest) &&
				(e.Verb != trace.VerbReturn || e.Failure != "" || e.Pass == latest)
		}
		if show {
			lines = append(lines, line{entry: e, pinned: marked(e) || e.Role == trace.User || f.needs(e)})
		}
	}
	if end := entries[len(entries)-1]; end.Verb == trace.VerbRest && end.Steps > 0 {
		l := f.line(end)
		if skipped > 0 {
			l.text = "at rest, after " + plural.Count(skipped, "more write")
		}
		lines = append(lines, l)
	}
	return lines
}

// blames reports whether e did the harm.
func (f *Failure) blames(e *trace.Entry) bool {
	return slices.ContainsFunc(f.shown(), func(v trace.Violation) bool { return v.Culprit == e && !v.Fatal })
}

// needs reports whether the history makes no sense without e: it did the harm, or is the second half of a fault.
func (f *Failure) needs(e *trace.Entry) bool {
	return f.blames(e) || e.Verb == trace.VerbReply || e.Verb == trace.VerbHandle || e.IsWrite() && e.Text != ""
}

func (f *Failure) concerns(key trace.Key) bool {
	return slices.ContainsFunc(f.Violations, func(v trace.Violation) bool { return v.Key == key })
}

// shorten cuts the middle out of long stretches with no fault or step, such as a loop's.
func shorten(lines []line) []line {
	const head, tail = 12, 6
	var kept []line
	for start := 0; start < len(lines); {
		end := start + 1
		for end < len(lines) && !lines[end].pinned {
			end++
		}
		stretch := lines[start:end]
		if cut := len(stretch) - head - tail; cut > 4 {
			gap := line{text: "… " + plural.Count(cut, "more line")}
			stretch = slices.Concat(stretch[:head], []line{gap}, stretch[len(stretch)-tail:])
		}
		kept, start = append(kept, stretch...), end
	}
	return kept
}
