package scenarios

import "time"

// Search holds the options of [Scenario.Explore]. The zero value works. The
// environment variable beside each field overrides it.
type Search struct {
	// Seed decides the search. The default is 1, so a test gives the same result every time. SEATRIAL_SEED.
	Seed uint64
	// Runs is the number of runs. With no Runs and no Duration, the search makes up to 200 restarts,
	// up to 2,000 runs for the single faults and early steps, and then 400 mixes. It makes fewer
	// in proportion if a run has over 1,000 actions. SEATRIAL_RUNS.
	Runs int
	// Duration ends the search after that much real time. SEATRIAL_DURATION.
	Duration time.Duration
	// Shard is "i/n", with i counted from 0, to make only that part of the runs. SEATRIAL_SHARD.
	Shard string
	// Processes spreads the runs over that many copies of the test binary. By default a long search
	// uses every core, unless the package has a TestMain or the test runs under Ginkgo. SEATRIAL_PROCESSES.
	Processes int
	// Without names faults to leave out, such as "timeout-stored-later", to search on past
	// a defect that is known and not yet fixed. SEATRIAL_WITHOUT, with commas between.
	Without []string
	// Derive names the kinds of story to derive from the scenario's own, such as "undo" and "twin". The default
	// is all of them, and the single word "off" derives none. SEATRIAL_DERIVE, with commas between.
	Derive []string
	// Values holds further values for derived stories to try, by field, as in "spec.mode" or "Widget.spec.mode".
	// A path has no positions in lists. Each value must be one that JSON can hold.
	Values map[string][]any
	// Exclude names fields, in the same way, that derived stories leave as they are.
	Exclude []string
	// StopAtFirst ends the search at the first finding that fails. SEATRIAL_STOP_AT_FIRST.
	StopAtFirst bool
	// Strict makes advice fail the test too. SEATRIAL_STRICT.
	Strict bool
	// Accept adds the present findings to the file accepted.yaml in Dir, after which they no longer fail.
	// SEATRIAL_ACCEPT.
	Accept bool
	// Replay is a replay file to run in place of the search. SEATRIAL_REPLAY.
	Replay string
	// Dir holds a folder of replay files for each test. The default is testdata/seatrial. SEATRIAL_DIR.
	Dir string
	// Results is a folder into which the result is written as JSON, for "seatrial merge" to join those of several
	// shards. SEATRIAL_RESULTS.
	Results string
}
