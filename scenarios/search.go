package scenarios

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

// Search holds the options of [Scenario.Explore]. The zero value works. The
// environment variable beside each field overrides it.
type Search struct {
	// Seed decides the search. The default is 1, so a test gives the same result every time. SEATRIAL_SEED.
	Seed uint64
	// Runs is the number of runs. With no Runs and no Duration, the search tries each
	// single fault and early step, up to 2,000 of them, and then 400 mixes, or fewer of
	// both in proportion if a run has over 1,000 actions. SEATRIAL_RUNS.
	Runs int
	// Duration ends the search after that much real time. SEATRIAL_DURATION.
	Duration time.Duration
	// Shard is "i/n", with i counted from 0, to make only that part of the runs. SEATRIAL_SHARD.
	Shard string
	// Processes spreads the runs over that many copies of the test binary. SEATRIAL_PROCESSES.
	Processes int
	// Without names faults to leave out, such as "timeout-stored-later", to search on past
	// a defect that is known and not yet fixed. SEATRIAL_WITHOUT, with commas between.
	Without []string
	// Replay is a replay file to run in place of the search. SEATRIAL_REPLAY.
	Replay string
	// Dir holds a folder of replay files for each test. The default is testdata/seatrial. SEATRIAL_DIR.
	Dir string

	part, parts int
	without     []trace.Move
}

// resolve applies the environment and the defaults.
func (s Search) resolve() (Search, error) {
	text := func(v string) (string, error) { return v, nil }
	err := errors.Join(
		override(&s.Seed, "SEATRIAL_SEED", func(v string) (uint64, error) { return strconv.ParseUint(v, 10, 64) }),
		override(&s.Runs, "SEATRIAL_RUNS", strconv.Atoi),
		override(&s.Duration, "SEATRIAL_DURATION", time.ParseDuration),
		override(&s.Shard, "SEATRIAL_SHARD", text),
		override(&s.Processes, "SEATRIAL_PROCESSES", strconv.Atoi),
		override(&s.Without, "SEATRIAL_WITHOUT", func(v string) ([]string, error) { return strings.Split(v, ","), nil }),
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
	s.Seed, s.Dir, s.Processes = cmp.Or(s.Seed, 1), cmp.Or(s.Dir, filepath.Join("testdata", "seatrial")), max(s.Processes, 1)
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
