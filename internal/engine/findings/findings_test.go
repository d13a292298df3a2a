package findings_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/testutil/tracetest"
)

// An incident is a fault on the create of a Pod, and a harm after it.
type incident struct {
	move               trace.Move
	creator, culprit   string
	check              trace.Check
	kind, name, field  string
	line, seed         int
	throughHelper, tip bool
}

func (i incident) occurrence() findings.Occurrence {
	var culprit *trace.Entry
	run := tracetest.Build(i.seed, func(b *tracetest.Builder) {
		b.Step().Put("Widget w", "").Reconcile("Widget w").In(i.creator).Put("Pod "+i.name, "").Fault(i.move)
		if e := b.Last(); i.throughHelper {
			e.Callers, e.Caller = []callsite.Frame{e.Callers[0], {Function: "app.newCaller"}}, 1
		}
		if i.culprit != "" {
			culprit = b.In(i.culprit).Delete("Pod " + i.name).Last()
			culprit.Callers[0].Line = i.line
		}
	})
	v := trace.Violation{
		Check: i.check, Harm: trace.Lost, Key: trace.Key{Kind: i.kind, Name: i.name},
		Culprit: culprit, Entries: len(run.History), Advice: i.tip,
	}
	v.Diffs = []leaves.Difference{{Path: i.field}}
	return findings.Of(run, []trace.Violation{v})
}

var wrongDelete = incident{
	move: trace.LostReply, creator: "create", culprit: "undo", check: trace.NoWrongDelete, kind: "Pod", name: "p-1",
}

func TestWhatAnAcceptedCauseHides(t *testing.T) {
	for name, c := range map[string]struct {
		edit   func(*incident)
		hidden bool
	}{
		"another seed, name and line":     {func(i *incident) { i.seed, i.name, i.line = 5, "p-2", 99 }, true},
		"a variant of the move":           {func(i *incident) { i.move = trace.LateWrite }, true},
		"a function that became a helper": {func(i *incident) { i.throughHelper = true }, true},
		"another function that deletes":   {func(i *incident) { i.culprit = "cleanUp" }, false},
		"another call that fails":         {func(i *incident) { i.creator = "other" }, false},
		"another family of fault":         {func(i *incident) { i.move = trace.CrashAfter }, false},
		"another kind":                    {func(i *incident) { i.kind = "Secret" }, false},
		"another check":                   {func(i *incident) { i.check = trace.SameOutcome }, false},
		"a field":                         {func(i *incident) { i.field = "spec.size" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), findings.AcceptedName)
			if err := findings.Accept(path, "TestA", findings.New(wrongDelete.occurrence()).Causes); err != nil {
				t.Fatal(err)
			}
			later := wrongDelete
			c.edit(&later)
			for test, applies := range map[string]bool{"TestA": true, "TestB": false} {
				accepted, err := findings.ReadAccepted(path, test)
				if got := accepted.Index(later.occurrence()) >= 0; err != nil || got != (c.hidden && applies) {
					t.Errorf("%s: hidden is %v (%v)", test, got, err)
				}
			}
		})
	}
}

func TestSymptomsOfOneCauseAreOneFinding(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*incident)
		same bool
	}{
		"the same harm after a crash":       {func(i *incident) { i.move = trace.CrashAfter }, true},
		"another harm after the same fault": {func(i *incident) { i.check, i.culprit = trace.NoLeaks, "" }, true},
		"another harm after a crash": {
			func(i *incident) { i.check, i.move = trace.NoLeaks, trace.CrashAfter }, false,
		},
		"another culprit after another call": {func(i *incident) { i.creator, i.culprit = "other", "cleanUp" }, false},
		"advice":                             {func(i *incident) { i.tip = true }, false},
	} {
		f, other := findings.New(wrongDelete.occurrence()), wrongDelete
		c.edit(&other)
		if o := other.occurrence(); (f.Shows(o) || f.Shares(o)) != c.same {
			t.Errorf("%s: want one finding: %v", name, c.same)
		}
	}
}

func TestTheWorstComesFirst(t *testing.T) {
	finding := func(harm trace.Harm, recovers, advice bool) *findings.Finding {
		return new(findings.New(findings.Occurrence{
			Symptom: findings.Symptom{Harm: harm}, Recovers: recovers, Advice: advice,
		}))
	}
	want := []*findings.Finding{
		finding(trace.Lost, false, false), finding(trace.Leaked, false, false),
		finding(trace.Lost, true, false), finding(trace.Lost, false, true),
	}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, (*findings.Finding).Compare); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

// version1 is a file as the first release of the format wrote it, with a reason filled in. It must never be edited.
const version1 = `# Kept on purpose.
version: 1
accepted:
  - {test: TestA, check: no-wrong-delete, harm: lost, kind: Pod, in: app.undo, after: [a lost reply to create Pod in app.create], reason: it is a clean-up} # seen in May
`

func TestAcceptingKeepsWhatTheUserWrote(t *testing.T) {
	for name, text := range map[string]string{
		"as written": version1, "saved on Windows": "\ufeff" + strings.ReplaceAll(version1, "\n", "\r\n"),
	} {
		path := filepath.Join(t.TempDir(), findings.AcceptedName)
		other := wrongDelete
		other.kind = "Secret"
		if os.WriteFile(path, []byte(text), 0o600) != nil ||
			findings.Accept(path, "TestA", findings.New(other.occurrence()).Causes) != nil {
			t.Fatal(name, "could not be added to")
		}
		after, _ := os.ReadFile(path)
		accepted, err := findings.ReadAccepted(path, "TestA")
		if err != nil || accepted.Index(wrongDelete.occurrence()) != 0 || accepted.Index(other.occurrence()) != 1 ||
			accepted[0].Reason != "it is a clean-up" || !strings.Contains(string(after), "# seen in May") ||
			!strings.Contains(string(after), "# Kept on purpose.") {
			t.Errorf("%s: %v\n%s", name, err, after)
		}
	}
}

func TestAMistakeInTheAcceptedFileIsNamedAndNothingIsLost(t *testing.T) {
	for edit, says := range map[[2]string]string{
		{"version: 1", "version: 2"}:       `"version: 1"`,
		{"version: 1", ""}:                 `"version: 1"`,
		{"no-wrong-delete", "wrongdelete"}: `line 4: "wrongdelete" is not a check`,
		{"harm: lost", "harm: gone"}:       `line 4: "gone" is not a harm`,
		{"reason:", "raeson:"}:             "line 4: field raeson not found",
		{"after:", "fields:"}:              `line 4: "after" must list`,
		{"} #", " #"}:                      "damaged",
		{"accepted:", "<<<<<<< HEAD"}:      "damaged",
		{version1, ""}:                     `"version: 1"`,
	} {
		path, text := filepath.Join(t.TempDir(), findings.AcceptedName), strings.Replace(version1, edit[0], edit[1], 1)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := findings.Accept(path, "TestA", findings.New(wrongDelete.occurrence()).Causes)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), says) ||
			!strings.Contains(err.Error(), path) || string(after) != text {
			t.Errorf("%q: want an error with %q and the file unchanged, got %v", edit, says, err)
		}
	}
}
