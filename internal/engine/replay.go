package engine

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

	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

var unsafeInNames = regexp.MustCompile(`[^\pL\pN_-]+`)

// FolderName turns a test's name into one that every file system takes.
func FolderName(test string) string {
	name := []rune(unsafeInNames.ReplaceAllString(test, "_"))
	if len(name) <= 60 {
		return string(name)
	}
	id := sha256.Sum256([]byte(test))
	return fmt.Sprintf("%s-%x", string(name[:50]), id[:3])
}

func (s *session) folder() string { return filepath.Join(s.options.Dir, FolderName(s.spec.Name)) }

func (s *session) stepNames() []string {
	names := make([]string, len(s.Deriver().Steps))
	for i, step := range s.Deriver().Steps {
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
	if !s.options.stored {
		return nil, nil, nil
	}
	entries, err := os.ReadDir(s.folder())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || entry.Name() == findings.AcceptedName || strings.HasPrefix(entry.Name(), ".") ||
			!slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(entry.Name())) {
			continue
		}
		path := filepath.Join(s.folder(), entry.Name())
		file, err := trace.ReadFile(path)
		if err != nil {
			return nil, nil, err
		}
		if !s.fits(file) && file.Exploration == s.spec.Ordinal {
			s.remarks = append(s.remarks, path+" was saved for other steps, so it may no longer cause what it did")
		}
		if why := s.inexpressible(file.Plan); why != "" {
			s.remarks = append(s.remarks, path+" is "+why)
		} else if s.fits(file) || file.Exploration == s.spec.Ordinal {
			paths, plans = append(paths, path), append(plans, file.Plan)
		}
	}
	return paths, plans, nil
}

// save writes a finding's replay file, and returns its path, or "" if there is no place for it.
func (s *session) save(f Finding) (string, error) {
	folder := s.spec.Caller.Scratch
	if f.Fails && s.options.stored {
		folder = s.folder()
	}
	data, err := trace.File{Check: f.Check(), Exploration: s.spec.Ordinal, Steps: s.stepNames(), Plan: f.Plan}.Encode()
	if err != nil || folder == "" {
		return "", err
	}
	id := sha256.Sum256(data)
	path := filepath.Join(folder, fmt.Sprintf("%s-%x.yaml", f.Check(), id[:4]))
	return path, trace.WriteWhole(path, data)
}

// replay runs one file in place of the search. It shows what the run breaks, accepted or not.
func (s *session) replay(path string) Result {
	file, err := trace.ReadFile(path)
	switch {
	case err != nil:
		return unjudged(err)
	case s.fits(file):
	case file.Exploration != s.spec.Ordinal:
		s.remarks = append(s.remarks,
			fmt.Sprintf("%s is for the test's exploration number %d, so this one is searched as usual",
				path, file.Exploration+1))
		s.options.Replay = ""
		return s.explore()
	default:
		return unjudged(fmt.Errorf("replay file %s is for the steps %q, and this scenario's are %q",
			path, file.Steps, s.stepNames()))
	}
	if why := s.inexpressible(file.Plan); why != "" {
		return unjudged(fmt.Errorf("%s is %s", path, why))
	}
	s.saved, s.accepted = []string{path}, nil
	result := s.Replay(file)
	s.latest = result.Run
	c := s.NewCollector(s.searchOptions())
	c.Add(result)
	outcome := c.Outcome()
	for _, f := range outcome.Findings {
		f.Saved = 0
	}
	reproduced := breaks(result.Violations, file.Check)
	if reproduced && !s.traits.Exact {
		s.remarks = append(s.remarks, "the failure is confirmed "+s.traits.Place)
	}
	if !reproduced && result.Err == nil {
		s.remarks = append(s.remarks, s.departure(file, result.Run))
	}
	verdict := s.conclude(outcome, false)
	if verdict.Text == "" {
		verdict.Text = strings.TrimSpace(fmt.Sprintf("%s passed: the failure of %s is not reproduced %s",
			path, file.Check, s.traits.Place))
	}
	return verdict
}

// inexpressible says why the backend or clock cannot follow a plan, or "" if it can.
func (s *session) inexpressible(plan trace.Plan) string {
	var needs string
	if plan.Slow && !s.traits.Exact {
		needs = "a second's pause before each reconcile"
	}
	for _, c := range plan.Choices {
		switch {
		case slices.Contains(s.traits.Lacks, c.Do):
			needs = "the move " + string(c.Do)
		case c.IsBuiltin() && !s.traits.SchedulesBuiltins:
			needs = "control over the cluster's " + c.Name
		}
	}
	if needs == "" {
		return ""
	}
	return fmt.Sprintf("not expressible %s: it needs %s", s.traits.Place, needs)
}
