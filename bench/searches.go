package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

// searches times a passing and a failing search, on stories of several sizes.
func (l *lab) searches(context.Context) error {
	if !l.wanted.MatchString("search sizes") {
		return nil
	}
	dir, err := os.MkdirTemp("", "seatrial-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Setenv("SEATRIAL_PAGES", dir); err != nil {
		return err
	}
	table := newTable("ms\ta run that passes\tfind, shrink and report a race\treplay it, with report and page\t")
	for _, size := range []struct {
		name string
		keeps
		owners int
	}{
		{"3 children", keeps{children: 3}, 1},
		{"300 children", keeps{children: 300}, 1},
		{"3 children of 500 KB", keeps{children: 3, bytes: 500 << 10}, 1},
		{"20 owners", keeps{children: 3}, 20},
	} {
		const runs = 20
		s := size.scenario()
		for i := 1; i < size.owners; i++ {
			s.Steps = append([]scenarios.Step{scenarios.Create(sample.NewWidget("default", "other-"+strconv.Itoa(i)))},
				s.Steps...)
		}
		s.Search = scenarios.Search{Runs: runs, Dir: filepath.Join(dir, size.name)}
		passing, errPassing := once(s, "")
		size.racy = true
		s.Setup, s.Search.Runs = size.setup, 0
		finding, errFinding := once(s, "check no-duplicates failed")
		replaying, errReplaying := once(s, "replayed from")
		if err := errors.Join(errPassing, errFinding, errReplaying); err != nil {
			return fmt.Errorf("%s: %w", size.name, err)
		}
		fmt.Fprintf(table, "%s\t%.1f\t%d\t%d\t\n",
			size.name, (passing/runs).Seconds()*1000, finding.Milliseconds(), replaying.Milliseconds())
	}
	return table.Flush()
}

// once times one search, which must fail with the given words, or pass if there are none.
func once(s scenarios.Scenario, failure string) (time.Duration, error) {
	s.Search.Derive = []string{"off"}
	t, began := &quiet{}, clock()
	s.Explore(t)
	took := clock() - began
	if failure != "" && !strings.Contains(fmt.Sprint(t.err), failure) {
		return 0, errors.Join(fmt.Errorf("the search did not end in %q", failure), t.err)
	} else if failure == "" {
		return took, t.err
	}
	return took, nil
}

// processes compares a search in one process with the same search in two.
func (l *lab) processes(ctx context.Context) error {
	if !l.wanted.MatchString("two processes") || *byCPU {
		return nil
	}
	dir, err := os.MkdirTemp("", "seatrial-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	const runs, pkg = 1000, "./examples/quickstart"
	binary := filepath.Join(dir, "quickstart.test")
	if output, err := exec.CommandContext(ctx, "go", "test", "-c", "-o", binary, pkg).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	searching := func(processes int) operation {
		return func(int) error {
			cmd := exec.CommandContext(ctx, binary)
			cmd.Dir, cmd.Env = pkg, append(os.Environ(), fmt.Sprint("SEATRIAL_RUNS=", runs),
				fmt.Sprint("SEATRIAL_PROCESSES=", processes))
			return cmd.Run()
		}
	}
	times, err := measure(searching(1), searching(2))
	if err != nil {
		return err
	}
	fmt.Printf("\n%d runs of the quickstart take %d ms in one process and %d ms in two: %s\n",
		runs, times[0].Milliseconds(), times[1].Milliseconds(), ratio(times[1], times[0], "the runs"))
	return nil
}
