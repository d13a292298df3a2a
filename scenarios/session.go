package scenarios

import (
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/host"
	"github.com/seatrial-dev/seatrial/internal/engine/report"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/search"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// A session is one call of Run or Explore, or one case of the catalogue. It ends
// in exactly one verdict, which goes to the test or to the command that stands in for one.
type session struct {
	*search.Explorer
	t      T
	cfg    scheduler.Config
	search Search
	// ordinal counts the test's earlier calls of Explore.
	ordinal int
	// counted is how many of the explorer's runs earlier sessions made.
	counted int
	remarks []string
	// latest is the run that the verdict is on, if it is on one.
	latest *trace.Run
}

// open returns nil if there is nothing to do, or the test has failed.
func (s Scenario) open(t T, exploring bool, edits ...func(*scheduler.Config)) *session {
	t.Helper()
	cfg, err := s.config()
	if err != nil {
		abort(t, err)
		return nil
	}
	options, err := s.Search.resolve()
	if err != nil {
		abort(t, err)
		return nil
	}
	if options.Replay == "" {
		cfg.Without = options.without
	}
	if h, ok := t.(host.Host); ok {
		cfg.Webhooks, cfg.Interrupted, options.Processes = h.Webhooks(), h.Context().Err, 1
	}
	for _, edit := range edits {
		edit(&cfg)
	}
	ses := &session{Explorer: search.New(&scheduler.Runner{Config: cfg}, cfg.Steps, cfg.Cluster.Workloads, s.waivers()), t: t, cfg: cfg, search: options}
	if exploring {
		ses.ordinal = nextOrdinal(t)
	}
	if job, isWorker := ses.job(); isWorker {
		if exploring {
			ses.work(job)
		}
		return nil
	}
	return ses
}

func conclude(t T, v host.Verdict) {
	t.Helper()
	if h, ok := t.(host.Host); ok {
		h.Conclude(v)
		return
	}
	switch v.Status {
	case host.Failed, host.Unjudged:
		t.Fatalf("\n%s", v.Text)
		return
	case host.Inapplicable:
		t.Logf("seatrial: not applicable: %s", v.Text)
	case host.Passed:
		if v.Text != "" {
			t.Logf("seatrial: %s", v.Text)
		}
	}
	for _, note := range v.Notes {
		t.Logf("seatrial: note: %s", note)
	}
}

// abort ends with no verdict on the controller.
func abort(t T, err error) {
	t.Helper()
	conclude(t, host.Verdict{Status: host.Unjudged, Text: "seatrial: " + redact.Lines(err.Error())})
}

func inapplicable(t T, why string) {
	t.Helper()
	conclude(t, host.Verdict{Status: host.Inapplicable, Text: why})
}

func (s *session) pass(text string, summary search.Summary) {
	s.t.Helper()
	conclude(s.t, host.Verdict{Status: host.Passed, Text: text, Runs: summary.Passed - s.counted, Notes: s.notes(summary)})
}

// settle gives the verdict on a run that has no choices to shrink.
func (s *session) settle(result search.Result) {
	s.t.Helper()
	if s.latest = result.Run; result.Passed() {
		s.pass("", s.Summary())
		return
	}
	failure := s.describe(result, "no faults")
	failure.Command = s.command("")
	s.fail(failure)
}

func (s *session) fail(failure *report.Failure) {
	s.t.Helper()
	v := host.Verdict{Status: host.Unjudged, Runs: s.Summary().Passed + 1 - s.counted}
	_, failure.YAML = s.t.(host.Host)
	for _, violation := range failure.Violations {
		if v.Status = host.Failed; !slices.Contains(v.Checks, string(violation.Check)) {
			v.Checks = append(v.Checks, string(violation.Check))
		}
	}
	if v.Status == host.Failed {
		var err error
		if v.Page, err = failure.HTML(); err == nil && !failure.YAML {
			failure.Page, err = s.writePage(v.Page)
		}
		if err != nil {
			failure.Page, failure.Notes = "", append(failure.Notes, "the page could not be written: "+err.Error())
		}
	}
	v.Text = strings.TrimRight(failure.Text(), "\n")
	conclude(s.t, v)
}
