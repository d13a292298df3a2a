package search

import (
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// FromBytes returns a strategy that reads a byte for each action, so that a fuzzer can drive the choices.
// Half of all bytes, 0 among them, leave the action alone.
func FromBytes(data []byte) trace.Strategy {
	return &byteStrategy{data: data, delayed: map[*trace.Offer]trace.Choice{}}
}

type byteStrategy struct {
	data    []byte
	delayed map[*trace.Offer]trace.Choice
}

func (s *byteStrategy) next() int {
	if len(s.data) == 0 {
		return 0
	}
	b := s.data[0]
	s.data = s.data[1:]
	return int(b)
}

func (s *byteStrategy) Choose(o *trace.Offer) (trace.Choice, bool) {
	earlier, wasDelayed := s.delayed[o]
	if wasDelayed && slices.Contains(o.Moves, trace.Delay) && (earlier.Turns == 0 || o.Passed < earlier.Turns) {
		return earlier, true
	}
	b := s.next()
	if b < 128 || len(o.Moves) == 0 {
		return trace.Choice{}, false
	}
	c := trace.Choice{Do: o.Moves[b%len(o.Moves)]}
	switch c.Do {
	case trace.RestartOlder:
		c.Back = 1 + s.next()%o.Changes
	case trace.Delay:
		if wasDelayed {
			return trace.Choice{}, false
		}
		if c.Turns = s.next() % 8; c.Turns == 7 && mayWait(o.Class) {
			c.Turns, c.For.Duration = 0, longDelay
		}
		s.delayed[o] = c
	}
	return c, true
}
