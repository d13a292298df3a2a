package engine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// Search has the fields of scenarios.Search, which converts to it.
type Search struct {
	Seed        uint64
	Runs        int
	Duration    time.Duration
	Shard       string
	Processes   int
	Without     []string
	Derive      []string
	Values      map[string][]any
	Exclude     []string
	StopAtFirst bool
	Strict      bool
	Accept      bool
	Replay      string
	Dir         string
	Results     string
}

// options are a search's, with the environment and the defaults applied.
type options struct {
	Search
	part, parts int
	without     []trace.Move
	// derives says whether stories are derived, and kinds which, if not all.
	derives bool
	kinds   []trace.StoryKind
	// stored says whether replay files and accepted findings are read and written.
	stored bool
}

// resolve applies the environment and the defaults.
func (spec Spec) resolve() (options, error) {
	s := options{Search: spec.Search}
	text := func(v string) (string, error) { return v, nil }
	list := func(v string) ([]string, error) { return strings.Split(v, ","), nil }
	err := errors.Join(
		override(&s.Seed, "SEATRIAL_SEED", func(v string) (uint64, error) { return strconv.ParseUint(v, 10, 64) }),
		override(&s.Runs, "SEATRIAL_RUNS", strconv.Atoi),
		override(&s.Duration, "SEATRIAL_DURATION", time.ParseDuration),
		override(&s.Shard, "SEATRIAL_SHARD", text),
		override(&s.Processes, "SEATRIAL_PROCESSES", strconv.Atoi),
		override(&s.Without, "SEATRIAL_WITHOUT", list),
		override(&s.Derive, "SEATRIAL_DERIVE", list),
		override(&s.StopAtFirst, "SEATRIAL_STOP_AT_FIRST", strconv.ParseBool),
		override(&s.Strict, "SEATRIAL_STRICT", strconv.ParseBool),
		override(&s.Accept, "SEATRIAL_ACCEPT", strconv.ParseBool),
		override(&s.Results, "SEATRIAL_RESULTS", text),
		override(&s.Replay, "SEATRIAL_REPLAY", text),
		override(&s.Dir, "SEATRIAL_DIR", text),
	)
	if err != nil {
		return s, err
	}
	if s.Runs < 0 || s.Duration < 0 || s.Processes < 0 {
		return s, errors.New("the search's runs, duration and processes cannot be negative")
	}
	for _, name := range s.Without {
		move := trace.Move(strings.TrimSpace(name))
		if s.without = append(s.without, move); !slices.Contains(trace.Moves, move) {
			return s, fmt.Errorf("%q is not a fault that can be left out; those are %v", name, trace.Moves)
		}
	}
	if err := s.resolveDerive(); err != nil {
		return s, err
	}
	s.stored = !spec.Caller.Unstored || s.Dir != ""
	s.Seed, s.Dir = cmp.Or(s.Seed, 1), cmp.Or(s.Dir, filepath.Join("testdata", "seatrial"))
	i, n, _ := strings.Cut(cmp.Or(s.Shard, "0/1"), "/")
	var errI, errN error
	s.part, errI = strconv.Atoi(i)
	s.parts, errN = strconv.Atoi(n)
	if errI != nil || errN != nil || s.part < 0 || s.part >= s.parts {
		return s, fmt.Errorf("shard %q is not of the form i/n, with i from 0 to n-1", s.Shard)
	}
	return s, nil
}

func override[V any](field *V, name string, parse func(string) (V, error)) error {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	*field = value
	return nil
}
