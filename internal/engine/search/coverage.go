package search

import (
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Summary says what a search covered. The zero value has covered nothing.
type Summary struct {
	// Passed counts the runs that gave at most advice, Failed those that broke a check, and Unjudged those
	// that could not be judged.
	Passed, Failed, Unjudged int
	// WhyUnjudged is the first reason for that.
	WhyUnjudged string `json:",omitempty"`
	// Swept counts those of the SweepSize single faults and early steps that were tried, or are
	// equivalent to one that was.
	Swept, SweepSize int
	// Histories holds a hash of each distinct history.
	Histories map[uint64]bool
	// Sites counts the moves made at each line of the controller that calls or reads.
	Sites   map[string]map[trace.Move]int
	Notes   []string `json:",omitempty"`
	Derived Derived  `json:",omitzero"`
	// Pause is the longest silence that a change by a controller ended, such as its wait before a retry.
	Pause time.Duration `json:",omitempty"`
	// Rights holds the rights that the controllers needed.
	Rights map[trace.Right]bool `json:",omitempty"`
}

// Runs is the number of runs that were judged.
func (s Summary) Runs() int { return s.Passed + s.Failed }

// Merge adds what another part of the same search covered.
func (s *Summary) Merge(other Summary) {
	s.init()
	s.Passed, s.Failed, s.Unjudged, s.Swept = s.Passed+other.Passed, s.Failed+
		other.Failed, s.Unjudged+other.Unjudged, s.Swept+other.Swept
	s.WhyUnjudged, s.SweepSize = cmp.Or(s.WhyUnjudged, other.WhyUnjudged), max(s.SweepSize, other.SweepSize)
	s.Pause = max(s.Pause, other.Pause)
	s.Derived.merge(other.Derived)
	maps.Copy(s.Histories, other.Histories)
	maps.Copy(s.Rights, other.Rights)
	for site, moves := range other.Sites {
		counts := s.site(site)
		for move, n := range moves {
			counts[move] += n
		}
	}
	for _, text := range other.Notes {
		s.note(text)
	}
}

func (s *Summary) init() {
	if s.Histories == nil {
		s.Histories, s.Sites = map[uint64]bool{}, map[string]map[trace.Move]int{}
	}
	if s.Rights == nil {
		s.Rights = map[trace.Right]bool{}
	}
}

func (s *Summary) site(site string) map[trace.Move]int {
	if s.Sites[site] == nil {
		s.Sites[site] = map[trace.Move]int{}
	}
	return s.Sites[site]
}

func (s *Summary) note(text string) {
	if !slices.Contains(s.Notes, text) {
		s.Notes = append(s.Notes, text)
	}
}

func (s *Summary) cover(result Result) {
	s.init()
	maps.Copy(s.Rights, result.Run.Rights)
	s.Pause = max(s.Pause, result.Run.Pause)
	switch {
	case result.Passed():
		s.Passed++
	case result.Err == nil:
		s.Failed++
	default:
		s.Unjudged, s.WhyUnjudged = s.Unjudged+1, cmp.Or(s.WhyUnjudged, result.Err.Error())
	}
	for _, text := range result.Run.Notes {
		s.note(text)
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
