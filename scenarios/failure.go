package scenarios

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/seatrial-dev/seatrial/internal/engine/report"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// repeats is how often a failure is run again, to see that it replays.
const repeats = 3

func (s *session) describe(result search.Result, origin string) *report.Failure {
	return &report.Failure{
		Run: result.Run, Violations: result.Violations, Err: result.Err,
		References: s.References(), Names: s.Names(), Origin: origin, Notes: slices.Concat(s.remarks, s.limits()),
	}
}

// reportFound shrinks a new failure, saves it and fails the test.
func (s *session) reportFound(ctx context.Context, found *search.Finding) {
	s.t.Helper()
	origin := fmt.Sprintf("run %d of seed %d", found.Number, s.search.Seed)
	if found.Reference {
		origin = "no faults"
	}
	if len(found.Violations) == 0 { // a stalled run would only stall again
		failure := s.describe(found.Result, origin)
		failure.Command = s.command(fmt.Sprint("SEATRIAL_SEED=", s.search.Seed))
		s.fail(failure)
		return
	}
	result := found.Result
	if !found.Reference {
		result = s.Shrink(ctx, result)
		if before, after := len(found.Run.Plan.Choices), len(result.Run.Plan.Choices); after < before {
			origin += fmt.Sprintf(", shrunk from %d choices to %d", before, after)
		}
	}
	result, unsteady := s.repeat(result)
	failure := s.describe(result, origin)
	failure.Unsteady = unsteady
	if path, err := s.save(result); err != nil {
		failure.Notes = append(failure.Notes, "the replay file could not be saved: "+err.Error())
		failure.Command = s.command(fmt.Sprint("SEATRIAL_SEED=", s.search.Seed))
	} else {
		failure.Command = s.replayCommand(path)
	}
	s.fail(failure)
}

// repeat runs a failure again. It returns a run that has the controller's log, and says if any repeat passed.
func (s *session) repeat(first search.Result) (result search.Result, unsteady string) {
	result = first
	if !s.cfg.Environment.Traits().Exact { // a patient run has already repeated it
		return result, ""
	}
	for range repeats {
		again := s.Examine(first.Run.Plan)
		if search.SameFailure(first, again) {
			result = again
			continue
		}
		unsteady = "This failure does not replay every time, so the controller has randomness of its own, such as map order, or keeps state outside Setup."
		if difference := report.FirstDifference(first.Run, again.Run, s.Names().Stable); difference != "" {
			unsteady += "\nThe first difference: " + difference + "."
		}
	}
	return result, unsteady
}

// reportSaved fails the test with the run of a replay file.
func (s *session) reportSaved(path string, result search.Result) {
	s.t.Helper()
	if len(result.Violations) > 0 && s.cfg.Environment.Traits().Exact {
		if logged := s.Examine(result.Run.Plan); search.SameFailure(result, logged) {
			result = logged
		}
	}
	failure := s.describe(result, "replayed from "+filepath.Base(path))
	failure.Command = s.replayCommand(path)
	s.fail(failure)
}

// writePage stores the page outside the source tree, in place of the test's last one.
func (s *session) writePage(page []byte) (string, error) {
	dir := os.Getenv("SEATRIAL_PAGES")
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(cache, "seatrial")
	}
	id := sha256.Sum256(fmt.Append(nil, testPackage(), s.t.Name(), s.ordinal))
	path := filepath.Join(dir, fmt.Sprintf("%s-%x.html", folderName(s.t.Name()), id[:2]))
	return path, trace.WriteWhole(path, page)
}
