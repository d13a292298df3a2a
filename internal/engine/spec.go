package engine

import (
	"io"
	"os/exec"
	"time"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/engine/checks"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// A Spec is a scenario and how to judge it. Package scenarios documents the fields that it shares.
type Spec struct {
	// Name is that of the test or case. It names the folder of replay files, and the accepted findings.
	Name string
	// Ordinal counts the earlier searches under that name.
	Ordinal int

	Cluster backend.Options
	// Clusters holds the further clusters by name.
	Clusters map[string]backend.Options
	// Processes holds the main process first.
	Processes  []scheduler.Process
	Steps      []story.Draft
	Invariants []story.Invariant
	// Ends are expectations. A run with faults that rests where one of them holds has passed.
	Ends    []story.Draft
	Waivers []checks.Waiver
	Reset   func()
	Outside func() map[string]string

	Horizon, StallTimeout time.Duration
	MaxWrites             int
	RealClock, OlderView  bool
	// RetryWait is how long after a fault a failing run on a real clock waits for a retry. The default is 75 seconds.
	RetryWait time.Duration
	// Pool is set if the operator is a program of its own.
	Pool *scheduler.Pool

	// Earlier, if not nil, is the version of the main process that the catalogue's case "upgrade" starts with.
	// Overlap is how long both run.
	Earlier *scheduler.Process
	Overlap time.Duration

	// Once makes the one run without faults, in place of a search.
	Once   bool
	Search Search
	Caller Caller

	// later are steps that only derived stories take, and given counts the first steps that only make
	// what the others need.
	later []story.Draft
	given int
	// caveat, if not "", says what the verdict leaves out.
	caveat string
	// shared, if not nil, holds the runs that other sessions have made of the same steps.
	shared *search.SharedRuns
	// tells is set if the session is opened for its derived stories.
	tells bool
}

// A Caller is what differs between a test and the command. The zero value works.
type Caller struct {
	// Command returns the command that repeats a run: that of a replay file, or with "" the search with that seed,
	// or with 0 the one run.
	Command func(replayFile string, seed uint64) string
	// Progress gets a line of news now and then during a long search.
	Progress func(string)
	// Scratch is a path outside the source tree, without an extension. The page goes there, and the
	// replay files of advice, which a passing test must not leave in the tree. If it is empty, neither is written.
	Scratch string
	// Package tells tests of one name apart in the results of shards.
	Package string
	// Unstored leaves the replay files and the accepted findings alone, unless the search names their folder.
	Unstored bool
	// YAML prints waivers as scenario files hold them.
	YAML bool
	// KnowsLimits leaves out the note on what cannot be checked in a process whose reconciles are not seen.
	KnowsLimits bool
	// AcceptWith says how the user accepts findings, as in "SEATRIAL_ACCEPT=1".
	AcceptWith string
	// Worker returns the command for another process that will call [Serve] with the same spec. It may be nil.
	Worker func() (*exec.Cmd, error)
	// WorkerRisk says why such processes must not be started unasked, or "" if they may.
	WorkerRisk string
	// Tasks, if not nil, makes this process such a worker. A search then does as [Serve] does, and gives no verdict.
	Tasks   io.Reader
	Answers io.Writer
	// Rights holds those that the controllers have needed in cases that other processes ran.
	Rights map[trace.Right]bool
}
