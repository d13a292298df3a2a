package engine

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/findings"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
)

func (s *session) acceptedPath() string { return filepath.Join(s.options.Dir, findings.AcceptedName) }

// testName is the name under which findings are accepted. A test's later searches are numbered.
func (s *session) testName() string {
	if s.spec.Ordinal == 0 {
		return s.spec.Name
	}
	return fmt.Sprint(s.spec.Name, "#", s.spec.Ordinal+1)
}

// accept writes the findings to the file, and returns those that cannot be accepted.
func (s *session) accept(found []*search.Finding) (left []*search.Finding, err error) {
	var causes []findings.Cause
	for _, f := range found {
		if f.Blocks() {
			left = append(left, f)
			continue
		}
		causes = append(causes, f.Causes...)
		failure := s.describe(f.Result, "")
		s.remarks = append(s.remarks, "accepted: "+strings.SplitN(failure.Sentence(), "\n", 2)[0])
		if slices.ContainsFunc(f.Causes, func(c findings.Cause) bool {
			return slices.ContainsFunc(c.Fields, failure.Reveals)
		}) {
			return nil, fmt.Errorf("a finding of %s cannot be accepted, since the name of its field holds a Secret's "+
				"value; waive it instead", f.Causes[0].Check)
		}
	}
	if len(left) > 0 {
		s.remarks = append(s.remarks,
			"what ends even a run without faults leaves nothing to check, so it cannot be accepted")
	}
	switch {
	case len(causes) == 0:
		return left, nil
	case !s.options.stored:
		return nil, errors.New("findings can be accepted only where the search has a folder")
	}
	s.remarks = append(s.remarks, fmt.Sprintf("added %s to %s. Give each its reason, and commit the file",
		plural.Count(len(found)-len(left), "finding"), s.acceptedPath()))
	return left, findings.Accept(s.acceptedPath(), s.testName(), causes)
}

// reviewAccepted tells of the accepted findings that were seen, and after a whole search of those that were not.
func (s *session) reviewAccepted(outcome search.Outcome) {
	seen := 0
	for i, e := range s.accepted {
		switch {
		case outcome.Occurred[i]:
			seen++
		case outcome.Whole && e.Test != "" && len(s.cfg.Without) == 0 && !findings.IsDerived(e.After):
			s.remarks = append(s.remarks,
				fmt.Sprintf("the accepted finding of %s at %s:%d no longer occurs, so that line can go",
					e.Check, s.acceptedPath(), e.Line))
		}
	}
	if seen > 0 {
		s.remarks = append(s.remarks,
			fmt.Sprintf("%s in %s occurred again", plural.Count(seen, "accepted finding"), s.acceptedPath()))
	}
}
