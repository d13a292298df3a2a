package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/leaves"
	"github.com/seatrial-dev/seatrial/internal/trace"
)

// A line is an entry of the history in words.
type line struct {
	entry *trace.Entry // nil for a line that stands for several
	actor string
	text  string
	site  string
	// marks name the faults and stale reads.
	marks []string
	// pinned lines survive the cut of a long history.
	pinned bool
}

var moveMarks = map[trace.Move]string{
	trace.Delay:        "LATE: it was held back until here",
	trace.NextStep:     "EARLY: the controller is not at rest",
	trace.Conflict:     "FAULT: another writer got there first",
	trace.ServerError:  "FAULT: server error",
	trace.Timeout:      "FAULT: timeout, and nothing was done",
	trace.LostReply:    "FAULT: timeout, but the write was stored",
	trace.LateWrite:    "FAULT: timeout, and the write is still on its way",
	trace.Crash:        "FAULT: crash",
	trace.CrashAfter:   "FAULT: crash before the reply arrives",
	trace.RestartOlder: "FAULT: restart onto an older view",
	trace.CloseWatch:   "FAULT: the watch closes instead, and resumes",
	trace.ExpireWatch:  "FAULT: the watch ends instead with 410 Gone, and the cache relists",
	trace.LoseLease:    "FAULT: lease lost",
}

func (f *Failure) line(e *trace.Entry) line {
	l := line{entry: e, actor: Printable(e.Actor), text: f.describe(e), site: e.Site}
	if e.Role == trace.Cache {
		l.actor = "cache"
	}
	for _, move := range e.Moves {
		l.marks = append(l.marks, moveMarks[move])
	}
	for _, name := range e.Injected {
		l.marks = append(l.marks, "FAULT: "+name)
	}
	if e.Stale != "" {
		l.marks = append(l.marks, "STALE: the cache "+f.clean(e.Stale))
	}
	return l
}

func (f *Failure) describe(e *trace.Entry) string {
	var text string
	switch e.Verb {
	case trace.VerbStep, trace.VerbProcess:
		return f.clean(e.Text)
	case trace.VerbProbe:
		return "probe: " + Printable(e.Text)
	case trace.VerbRest:
		return "at rest"
	case trace.VerbReconcile:
		return Printable("reconcile " + strings.TrimPrefix(e.Pass.Request.String(), "/"))
	case trace.VerbDeliver:
		return Printable("hears that " + e.Key.String() + " was " + e.Text)
	case trace.VerbReturn:
		if e.Failure != "" {
			return "  return error: " + f.clean(e.Failure)
		}
		return strings.TrimSuffix("  return, "+e.Text, ", ")
	case trace.VerbTask:
		var parts []string
		for _, c := range e.Changes {
			parts = append(parts, changeVerb(c)+" "+c.Key.String()+touched(c))
		}
		if len(parts) == 0 {
			parts = []string{"look at " + e.Text}
		}
		return f.clean(strings.Join(parts, "; "))
	case "create":
		if text = "create " + e.Key.String(); strings.HasSuffix(text, "-") { // the name was left to the server
			text += "*"
		} else if e.Subresource != "" {
			text = "create " + e.Subresource + " of " + e.Key.String()
		}
	case "call":
		text = "call " + e.Key.String()
	default:
		text = e.Verb + " " + e.Key.String()
		if e.Subresource != "" {
			text = e.Verb + " " + e.Subresource + " of " + e.Key.String()
		}
		if len(e.Changes) == 1 {
			text += touched(e.Changes[0])
		}
	}
	if e.DryRun {
		text += " (dry run)"
	}
	if e.Pass != nil && e.Text == "" {
		text = "  " + text
	}
	if text = Printable(text); e.Text != "" {
		text += ": " + e.Text
	}
	if e.Failure != "" {
		text += ": " + f.clean(e.Failure)
	}
	return text
}

func changeVerb(c trace.Change) string {
	switch {
	case c.Old == nil:
		return "create"
	case c.New == nil || c.Old.GetDeletionTimestamp() == nil && c.New.GetDeletionTimestamp() != nil:
		return "delete"
	}
	return "update"
}

// touched names the parts of an object that an update changed, as in " (spec.replicas)".
func touched(c trace.Change) string {
	if c.Old == nil || c.New == nil {
		return ""
	}
	var parts []string
	for _, d := range leaves.Changed(c) {
		part, _, _ := strings.Cut(d.Path, "[")
		words := strings.SplitN(strings.TrimPrefix(part, "metadata."), ".", 3)
		if part = strings.Join(words[:min(len(words), 2)], "."); !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	if len(parts) > 3 {
		parts = append(parts[:2], "…")
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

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
			if previous != nil && e.Verb == trace.VerbReconcile && e.At-previous.At >= 5*time.Second {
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
		return e.Role == trace.Controller && slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return f.concerns(c.Key) })
	}) && latest != nil && latest.Done && latest.Err == nil {
		latest = nil
	}
	worthy[latest] = true

	var lines []line
	skipped := 0
	for _, e := range entries {
		var show bool
		switch {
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
		case marked(e):
			show = true
		case e.Role == trace.Builtin:
			show = slices.ContainsFunc(e.Changes, func(c trace.Change) bool {
				return e.Actor == "collector" || changeVerb(c) == "delete" || c.Old == nil && f.concerns(c.Key)
			})
		case e.Role == trace.Harness:
			show = e.Verb != trace.VerbRest && (e.Text != "starts" || e.Steps > 0)
		case e.Role == trace.Controller && e.Pass == nil:
			show = len(e.Changes) > 0 || e.Failure != ""
		case e.Role == trace.Controller:
			isRead := e.Verb == "get" || e.Verb == "list"
			show = worthy[e.Pass] && (!isRead || e.Stale != "" || e.Failure != "" || len(e.Seen) > 0 && e.Pass == latest) &&
				(e.Verb != trace.VerbReturn || e.Failure != "" || e.Pass == latest)
		}
		if show {
			lines = append(lines, line{entry: e, pinned: marked(e) || e.Role == trace.User})
		}
	}
	if end := entries[len(entries)-1]; end.Verb == trace.VerbRest && end.Steps > 0 {
		l := f.line(end)
		if skipped > 0 {
			l.text = fmt.Sprintf("at rest, after %d more %s", skipped, plural(skipped, "write"))
		}
		lines = append(lines, l)
	}
	return lines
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
			gap := line{text: fmt.Sprintf("… %d more lines", cut)}
			stretch = slices.Concat(stretch[:head], []line{gap}, stretch[len(stretch)-tail:])
		}
		kept, start = append(kept, stretch...), end
	}
	return kept
}

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// FirstDifference says where two runs of one plan part, or "" if their histories agree.
// Generated names count as equal, since they may come from the controller's own randomness.
func FirstDifference(a, b *trace.Run, stable func(string) bool) string {
	summary := func(run *trace.Run, i int) string {
		if i >= len(run.History) {
			return "the end"
		}
		e := run.History[i]
		key := e.Key
		if !stable(key.Name) {
			key.Name = "*"
		}
		return Printable(strings.Join(strings.Fields(fmt.Sprint(e.Actor, " ", e.Verb, " ", key, " ", e.Site)), " "))
	}
	for i := range max(len(a.History), len(b.History)) {
		if x, y := summary(a, i), summary(b, i); x != y {
			return fmt.Sprintf("action %d was %q, and then %q", i+1, x, y)
		}
	}
	return ""
}
