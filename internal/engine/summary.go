package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/report"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// summarize says what a search covered.
func summarize(s search.Summary, seed uint64, took time.Duration) string {
	var b strings.Builder
	fmt.Fprintf(&b,
		"%d runs passed in %v (seed %d): %d distinct histories, and %d of the %d single faults and early steps",
		s.Runs(), took.Round(time.Millisecond), seed, len(s.Histories), s.Swept, s.SweepSize)
	// Ordering by length first puts line 9 before line 10.
	byPlace := func(a, b string) int {
		fileA, lineA, _ := strings.Cut(a, ":")
		fileB, lineB, _ := strings.Cut(b, ":")
		return cmp.Or(cmp.Compare(fileA, fileB), cmp.Compare(len(lineA), len(lineB)), cmp.Compare(lineA, lineB))
	}
	width := 0
	for site := range s.Sites {
		width = max(width, len(site))
	}
	for _, site := range slices.SortedFunc(maps.Keys(s.Sites), byPlace) {
		var counts []string
		for _, move := range trace.Moves {
			if n := s.Sites[site][move]; n > 0 {
				counts = append(counts, fmt.Sprintf("%s %d", move, n))
			}
		}
		fmt.Fprintf(&b, "\n  %-*s  %s", width, site, cmp.Or(strings.Join(counts, ", "), "no faults"))
	}
	return b.String()
}

// notes returns what the user should know beside the verdict. Searched is as for conclude.
func (s *session) notes(searched bool) []string {
	summary := s.Summary()
	notes := slices.Concat(s.remarks, summary.Notes)
	if derived := summary.Derived.String(); derived != "" && searched {
		notes = append(notes, derived)
	}
	if summary.Unjudged > 0 {
		notes = append(notes, fmt.Sprintf("%s could not be judged, and cannot count as passed; the first: %s",
			plural.Count(summary.Unjudged, "run"), summary.WhyUnjudged))
	}
	secrets := report.SecretsOf(append(s.References(), s.latest)...)
	for i, note := range notes {
		notes[i] = redact.Line(secrets.Hide(note))
	}
	return append(notes, s.limits()...)
}

// limits names the checks that cannot apply to the scenario's processes.
func (s *session) limits() []string {
	var limits []string
	if s.spec.caveat != "" {
		limits = append(limits, s.spec.caveat)
	}
	for _, p := range s.cfg.Processes {
		if p.Start != nil && !s.spec.Caller.KnowsLimits {
			limits = append(limits, "Seatrial does not own the queue of "+p.Name+", so "+scheduler.PlainLimits)
		}
	}
	if len(s.cfg.Without) > 0 {
		limits = append(limits, fmt.Sprint("the search leaves out ", s.cfg.Without))
	}
	if !s.traits.SchedulesBuiltins {
		limits = append(limits,
			s.traits.Place+" the collector's steps are not scheduled, and no lease is lost and no view is older")
	}
	return limits
}
