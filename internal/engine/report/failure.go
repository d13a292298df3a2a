package report

import (
	"regexp"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// A Failure is one finding, or a run that could not be judged, with what a reader needs around it.
type Failure struct {
	Run *trace.Run
	// Violations is empty if Err says why the run could not be judged.
	// The first is the finding, and the others came with it.
	Violations []trace.Violation
	Err        error
	// Advice is set if the finding does not fail the test.
	Advice bool
	// Provocations lists all that has been seen to bring the finding about.
	Provocations []string
	// References are the runs that expected values come from.
	References []*trace.Run
	Names      checks.Names
	// Origin says how the run was found.
	Origin string
	// Unsteady says how a repeat of the run differed, if it did.
	Unsteady string
	// Command replays the run. It may be empty.
	Command string
	// Script holds the steps of a derived story, as the user would write them.
	Script []string
	// YAML prints waivers as scenario files hold them, and not as Go.
	YAML bool

	secrets *Secrets
}

// end returns the length of the part of the history that leads to the failure.
func (f *Failure) end() int {
	if len(f.Violations) == 0 {
		return len(f.Run.History)
	}
	end := 0
	for _, v := range f.Violations {
		end = max(end, v.Entries)
	}
	return min(end, len(f.Run.History))
}

// maxText bounds one value or message, which can be a whole file.
const maxText = 600

// clean makes text from the user's objects or code fit to print on one line.
func (f *Failure) clean(text string) string {
	text = abbreviate(f.hide(text))
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return redact.Line(text)
}

// block is clean for a message of several lines, such as a matcher's.
func (f *Failure) block(text string) string {
	return redact.Lines(strings.NewReplacer("\t", "    ", "\n", "\n    ").Replace(abbreviate(f.hide(text))))
}

// Reveals reports whether text holds the value of a Secret.
func (f *Failure) Reveals(text string) bool { return f.hide(text) != text }

// Plan returns the run's plan, fit to be stored: the values of Secrets are hidden in the names of its actions.
func (f *Failure) Plan() trace.Plan {
	plan := f.Run.Plan
	plan.Choices = slices.Clone(plan.Choices)
	for i := range plan.Choices {
		plan.Choices[i].Name = f.hide(plan.Choices[i].Name)
	}
	plan.Story = f.storable(plan.Story)
	return plan
}

// secretsSeen returns what must not be shown.
func (f *Failure) secretsSeen() *Secrets {
	if f.secrets == nil {
		f.secrets = SecretsOf(append(slices.Clip(f.References), f.Run)...)
	}
	return f.secrets
}

func (f *Failure) hide(text string) string { return f.secretsSeen().Hide(text) }

// name makes the name of an object or an actor fit to print.
func (f *Failure) name(text string) string { return redact.Line(abbreviate(f.hide(text))) }

// uids matches a UID. Only its start is the same in each run of a plan, and that is enough to tell it from others.
var uids = regexp.MustCompile(`\b([0-9a-f]{8})-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}\b`)

// diff makes a difference in an object fit to print.
func (f *Failure) diff(key trace.Key, d leaves.Difference) leaves.Difference {
	secret := redact.IsSecret(key.GroupKind()) &&
		(leaves.Under(d.Path, "data") || leaves.Under(d.Path, "stringData") ||
			leaves.Under(d.Path, "metadata.annotations"))
	value := func(text string) string {
		switch {
		case text == "":
			return "(absent)"
		case secret && !strings.HasPrefix(text, "("), f.secretsSeen().derived[text]:
			return redact.Hidden
		}
		return f.clean(text)
	}
	shown := leaves.Difference{Path: f.clean(d.Path), Want: value(d.Want), Got: value(d.Got)}
	if shown.Want == redact.Hidden && shown.Got == redact.Hidden {
		shown.Got = "another value"
	}
	return shown
}
