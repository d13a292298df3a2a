package search

import (
	"hash/fnv"
	"maps"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Summary says what a search covered.
type Summary struct {
	// Passed counts the runs that were judged and broke no check, and Unjudged those that could not be judged.
	Passed, Unjudged int
	// WhyUnjudged is the first reason for that.
	WhyUnjudged string
	// Swept counts the runs made of the SweepSize that try each single fault and early step.
	Swept, SweepSize int
	// Histories holds a hash of each distinct history.
	Histories map[uint64]bool
	// Sites counts the moves made at each line of the controller that calls or reads.
	Sites map[string]map[trace.Move]int
	Notes []string
	// Rights holds the rights that the controllers needed.
	Rights map[trace.Right]bool `json:"-"`
}

// Merge adds what another shard of the same search covered.
func (s *Summary) Merge(other Summary) {
	s.Passed += other.Passed
	s.Swept += other.Swept
	if s.Unjudged += other.Unjudged; s.WhyUnjudged == "" {
		s.WhyUnjudged = other.WhyUnjudged
	}
	maps.Copy(s.Histories, other.Histories)
	for site, moves := range other.Sites {
		for move, n := range moves {
			s.site(site)[move] += n
		}
	}
}

func (s *Summary) site(site string) map[trace.Move]int {
	if s.Sites[site] == nil {
		s.Sites[site] = map[trace.Move]int{}
	}
	return s.Sites[site]
}

type coverage struct{ summary Summary }

// Summary returns what has been covered so far.
func (c *coverage) Summary() Summary { return c.summary }

func (c *coverage) note(text string) {
	if !slices.Contains(c.summary.Notes, text) {
		c.summary.Notes = append(c.summary.Notes, text)
	}
}

func (c *coverage) cover(result Result) {
	s := &c.summary
	if s.Histories == nil {
		s.Histories, s.Sites = map[uint64]bool{}, map[string]map[trace.Move]int{}
		s.Rights = map[trace.Right]bool{}
	}
	maps.Copy(s.Rights, result.Run.Rights)
	switch {
	case result.Passed():
		s.Passed++
	case result.Err != nil:
		if s.Unjudged++; s.WhyUnjudged == "" {
			s.WhyUnjudged = result.Err.Error()
		}
	}
	for _, text := range result.Run.Notes {
		c.note(text)
	}
	h := fnv.New64a()
	for _, e := range result.Run.History {
		if e.Probing {
			continue
		}
		for _, part := range []string{e.Actor, e.Verb, e.Key.Kind, e.Site} {
			h.Write([]byte(part))
		}
		h.Write([]byte{byte(len(e.Changes)), byte(min(len(e.Failure), 1)), byte(min(len(e.Stale), 1))})
		if e.Role == trace.Controller && e.Site != "" {
			moves := s.site(e.Site)
			for _, move := range e.Moves {
				moves[move]++
			}
		}
	}
	s.Histories[h.Sum64()] = true
}
