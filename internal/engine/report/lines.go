package report

import (
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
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

// moveWords holds the mark of each move in a history, and its name in a headline, where % stands for the action.
var moveWords = map[trace.Move]struct{ mark, cause string }{
	trace.Delay:        {"LATE: it was held back until here", "a late %"},
	trace.NextStep:     {"EARLY: the controller is not at rest", "an early step (%)"},
	trace.Conflict:     {"FAULT: another writer got there first", "a conflict on %"},
	trace.ServerError:  {"FAULT: server error", "a server error on %"},
	trace.Timeout:      {"FAULT: timeout, and nothing was done", "a timeout on %"},
	trace.LostReply:    {"FAULT: timeout, but the write was stored", "a lost reply to %"},
	trace.LateWrite:    {"FAULT: timeout, and the write is still on its way", "a timeout on %, which landed later"},
	trace.Crash:        {"FAULT: crash", "a crash"},
	trace.CrashAfter:   {"FAULT: crash before the reply arrives", "a crash during %"},
	trace.RestartOlder: {"FAULT: restart onto an older view", "a restart onto an older view"},
	trace.CloseWatch:   {"FAULT: the watch closes instead, and resumes", "a closed watch before an %"},
	trace.ExpireWatch: {
		"FAULT: the watch ends instead with 410 Gone, and the cache relists", "an expired watch before an %",
	},
	trace.LateReply:   {"LATE: the reply is held back", "a late reply to %"},
	trace.LateHandler: {"LATE: the store has it, and the handlers are held back", "late handlers of an %"},
	trace.SlowLostReply: {
		"FAULT: the write is stored, and a timeout arrives a second later", "a late timeout on a stored %",
	},
	trace.ConnectionReset: {"FAULT: the connection is reset", "a reset connection on %"},
	trace.Deadline:        {"FAULT: the client's deadline passes", "a deadline on %"},
	trace.Throttled:       {"FAULT: 429 Too Many Requests", "a 429 on %"},
	trace.Unavailable:     {"FAULT: 503 Service Unavailable", "a 503 on %"},
	trace.WebhookDown:     {"FAULT: the webhook is down", "a webhook outage on %"},
	trace.Unreachable:     {"FAULT: the cluster is unreachable for 30 seconds", "a cluster outage from %"},
	trace.Shutdown:        {"FAULT: graceful shutdown", "a graceful shutdown"},
	trace.LoseLease:       {"FAULT: lease lost", "a lost lease"},
}

func (f *Failure) line(e *trace.Entry) line {
	l := line{entry: e, actor: f.name(e.Actor), text: f.describe(e), site: e.Site}
	if e.Role == trace.Cache {
		l.actor = "cache"
	}
	for _, move := range e.Moves {
		l.marks = append(l.marks, moveWords[move].mark)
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
		return "probe: " + f.name(e.Text)
	case trace.VerbRest:
		return "at rest"
	case trace.VerbReconcile:
		return f.name("reconcile " + strings.TrimPrefix(e.Pass.Request.String(), "/"))
	case trace.VerbDeliver:
		return f.name("hears that " + e.Key.String() + " was " + e.Text)
	case trace.VerbHandle:
		return f.name("calls the handlers for " + e.Key.String())
	case trace.VerbReply:
		return "  get the reply"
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
	if text = f.name(text); e.Text != "" {
		text += ": " + e.Text
	}
	if e.Refusal != nil {
		text += ": " + f.clean(e.Refusal.Error())
	} else if e.Failure != "" {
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
	for _, d := range c.Diffs() {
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
