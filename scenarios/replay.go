package scenarios

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

var explorations sync.Map // a running test's name, to how often it has called Explore

func nextOrdinal(t T) int {
	previous, seen := explorations.LoadOrStore(t.Name(), 0)
	if !seen {
		t.Cleanup(func() { explorations.Delete(t.Name()) })
		return 0
	}
	explorations.Store(t.Name(), previous.(int)+1)
	return previous.(int) + 1
}

var unsafeInNames = regexp.MustCompile(`[^\pL\pN_-]+`)

// folderName turns a test's name into one that every file system takes.
func folderName(test string) string {
	name := []rune(unsafeInNames.ReplaceAllString(test, "_"))
	if len(name) <= 60 {
		return string(name)
	}
	id := sha256.Sum256([]byte(test))
	return fmt.Sprintf("%s-%x", string(name[:50]), id[:3])
}

func (s *session) folder() string { return filepath.Join(s.search.Dir, folderName(s.t.Name())) }

func (s *session) stepNames() []string {
	names := make([]string, len(s.cfg.Steps))
	for i, step := range s.cfg.Steps {
		names[i] = step.Name
	}
	return names
}

// fits reports whether the file's plan is for these steps. Steps may have been added at the end since.
func (s *session) fits(file trace.File) bool {
	names := s.stepNames()
	return len(file.Steps) <= len(names) && slices.Equal(file.Steps, names[:len(file.Steps)])
}

// corpus returns the test's replay files and their plans.
func (s *session) corpus() (paths []string, plans []trace.Plan, err error) {
	s.t.Helper()
	entries, err := os.ReadDir(s.folder())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || !slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(entry.Name())) {
			continue
		}
		path := filepath.Join(s.folder(), entry.Name())
		file, err := trace.ReadFile(path)
		if err != nil {
			return nil, nil, err
		}
		if !s.fits(file) && file.Exploration == s.ordinal {
			s.remarks = append(s.remarks, path+" was saved for other steps, so it may no longer cause what it did")
		}
		if why := s.inexpressible(file.Plan); why != "" {
			s.remarks = append(s.remarks, path+" is "+why)
		} else if s.fits(file) || file.Exploration == s.ordinal {
			paths, plans = append(paths, path), append(plans, file.Plan)
		}
	}
	return paths, plans, nil
}

// save writes a failure's replay file, and returns its path.
func (s *session) save(result search.Result) (string, error) {
	check := result.Violations[0].Check
	data, err := trace.File{Check: check, Exploration: s.ordinal, Steps: s.stepNames(), Plan: result.Run.Plan}.Encode()
	if err != nil {
		return "", err
	}
	id := sha256.Sum256(data)
	path := filepath.Join(s.folder(), fmt.Sprintf("%s-%x.yaml", check, id[:4]))
	return path, trace.WriteWhole(path, data)
}

// replay runs one file in place of the search.
func (s *session) replay(path string) {
	s.t.Helper()
	file, err := trace.ReadFile(path)
	switch {
	case err != nil:
		abort(s.t, err)
		return
	case s.fits(file):
	case file.Exploration != s.ordinal:
		s.t.Logf("seatrial: %s is for the test's exploration number %d, so this one is searched as usual", path, file.Exploration+1)
		s.search.Replay = ""
		s.explore()
		return
	default:
		abort(s.t, fmt.Errorf("replay file %s is for the steps %q, and this scenario's are %q", path, file.Steps, s.stepNames()))
		return
	}
	if why := s.inexpressible(file.Plan); why != "" {
		abort(s.t, fmt.Errorf("%s is %s", path, why))
		return
	}
	result := s.Try(file.Plan, nil)
	if !result.Passed() {
		if !s.cfg.Environment.Traits().Exact && slices.ContainsFunc(result.Violations, func(v trace.Violation) bool { return v.Check == file.Check }) {
			s.remarks = append(s.remarks, "the failure is confirmed "+s.where())
		}
		s.reportSaved(path, result)
		return
	}
	for _, choice := range file.Plan.Choices {
		if !slices.ContainsFunc(result.Run.Plan.Choices, func(made trace.Choice) bool { return made.Point == choice.Point && made.Do == choice.Do }) {
			s.remarks = append(s.remarks, fmt.Sprintf("the run first differs from the file in that the %s at %v never came up", choice.Do, choice.Point))
			break
		}
	}
	s.pass(strings.TrimSpace(fmt.Sprintf("%s passed: the failure of %s is not reproduced %s", path, file.Check, s.where())), s.Summary())
}

func (s *session) where() string { return s.cfg.Environment.Traits().Place }

// inexpressible says why the backend or clock cannot follow a plan, or "" if it can.
func (s *session) inexpressible(plan trace.Plan) string {
	remote := !s.cfg.Environment.Traits().SchedulesBuiltins
	var needs string
	if plan.Slow && !s.cfg.Environment.Traits().Exact {
		needs = "a second's pause before each reconcile"
	}
	for _, c := range plan.Choices {
		switch {
		case c.Do == trace.LoseLease && !s.cfg.Environment.Traits().Exact, c.Do == trace.RestartOlder && remote:
			needs = "the move " + string(c.Do)
		case c.IsBuiltin() && remote:
			needs = "control over the cluster's " + c.Name
		}
	}
	if needs == "" {
		return ""
	}
	return fmt.Sprintf("not expressible %s: it needs %s", s.where(), needs)
}
