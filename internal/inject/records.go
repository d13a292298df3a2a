package inject

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

type logEntry struct {
	Record
	unread bodyGetter
}

// callLog grows by blocks, so that entries never move and are never copied.
type callLog [][]logEntry

const logBlock = 64

// record must be called with the mutex held. It returns nil if calls are not kept.
func (in *Injector) record(call *Call, unread bodyGetter) *logEntry {
	if !in.options.Record {
		return nil
	}
	if len(in.log) == 0 || len(in.log[len(in.log)-1]) == logBlock {
		in.log = append(in.log, make([]logEntry, 0, logBlock))
	}
	block := &in.log[len(in.log)-1]
	*block = append(*block, logEntry{Record{Call: *call, InFlight: true}, unread})
	return &(*block)[len(*block)-1]
}

// Records returns the calls so far, in the order that they started.
func (in *Injector) Records() []Record {
	in.mu.Lock()
	defer in.mu.Unlock()
	var records []Record
	for _, block := range in.log {
		for i := range block {
			e := &block[i]
			if e.unread != nil {
				e.Call, e.unread = e.withBody(e.unread), nil
			}
			records = append(records, e.Record)
		}
	}
	return records
}

// ClearRecords forgets the calls so far. Rules keep their counts.
func (in *Injector) ClearRecords() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.log = nil
}

// Fired tells how often a rule has fired.
func (in *Injector) Fired(r *Rule) (times int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, a := range in.all {
		if a.Rule == r {
			times += a.fired
		}
	}
	return times
}

func (a *armed) missed() bool { return a.fired == 0 && !a.Optional }

// Verify reports each rule that should have fired and did not, and each fault
// that could not be carried out.
func (in *Injector) Verify() error {
	records := in.Records()
	in.mu.Lock()
	defer in.mu.Unlock()
	errs := slices.Clone(in.problems)
	for _, a := range in.all {
		if a.missed() {
			errs = append(errs, fmt.Errorf("fault rule never fired: %s\n  %s", a.Rule, in.explain(a, records)))
		}
	}
	return errors.Join(errs...)
}

// explain says how near a rule came to firing.
func (in *Injector) explain(a *armed, records []Record) string {
	switch {
	case a.seen > 0:
		return fmt.Sprintf("calls that it selected: %d", a.seen)
	case !in.options.Record:
		return "it selected no call"
	case len(records) == 0:
		return "no call was recorded: does the code under test use the wrapped client?"
	}
	text := "it selected no call"
	if a.Fault.Kind == StaleRead {
		text += " (a read can be stale only after the same read, or a write to its object)"
	} else if kinds[a.Fault.Kind].events {
		text = "it selected no watch event"
	}
	near := slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return !a.target.matchesKind(&r.Call) })
	if len(near) == 0 {
		near = records
	}
	const most = 10
	var lines []string
	for _, r := range near {
		if line := r.String(); !slices.Contains(lines, line) {
			if len(lines) == most {
				lines = append(lines, "...")
				break
			}
			lines = append(lines, line)
		}
	}
	return text + "; the nearest calls were:\n    " + strings.Join(lines, "\n    ")
}

// complain keeps a failure of the injector itself, which the code under test could swallow.
func (in *Injector) complain(err error) {
	if in == nil {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.problems = append(in.problems, err)
}
