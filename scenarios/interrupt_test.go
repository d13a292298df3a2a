//go:build unix

package scenarios_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/scenarios"
)

const interruptAt = "INTERRUPT_AT_RUN"

// interrupted explores in a copy of the test binary, which interrupts itself at the start of
// the given run. It returns that copy's output and the files that it left.
func interrupted(t *testing.T, p pass, run int) (output string, files []string) {
	if at, err := strconv.Atoi(os.Getenv(interruptAt)); err == nil {
		s, runs := scenario(t, p), 0
		s.Search = scenarios.Search{Duration: time.Hour}
		s.Reset = func() {
			if runs++; runs == at {
				_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
			}
		}
		s.Explore(t)
	}
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), interruptAt+"="+strconv.Itoa(run), "SEATRIAL_DIR="+dir, "TMPDIR="+t.TempDir())
	out, err := cmd.CombinedOutput()
	if err == nil {
		t.Fatalf("the interrupted test passed:\n%s", out)
	}
	files, _ = filepath.Glob(filepath.Join(dir, "*", "*"))
	return string(out), files
}

func TestAnInterruptedSearchSaysWhatItCovered(t *testing.T) {
	output, files := interrupted(t, correct, 20)
	wantInOrder(t, output, "the search was cut short (interrupted) with no failure so far",
		"runs passed", "distinct histories", "harness_test.go:")
	if len(files) > 0 {
		t.Errorf("it left %q", files)
	}
}

func TestAnInterruptAfterAFindingStillReportsAndSavesIt(t *testing.T) {
	// The last three runs repeat the failure, and those just before them shrink it.
	s, runs := scenario(t, duplicating), 0
	if os.Getenv(interruptAt) == "" {
		s.Reset = func() { runs++ }
		wantFailure(t, explore(t, s), "check no-duplicates failed")
	}
	output, files := interrupted(t, duplicating, runs-4)
	wantInOrder(t, output, "check no-duplicates failed", "SEATRIAL_REPLAY=")
	if len(files) != 1 {
		t.Fatalf("want one file, got %q", files)
	}
	if _, err := trace.ReadFile(files[0]); err != nil {
		t.Error(err)
	}
}
