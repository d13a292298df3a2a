// Package host lets the command run scenarios outside go test. The T that it
// hands to package scenarios also implements [Host].
package host

import (
	"context"
	"net/http"
)

// A Host takes a scenario's verdict as data, in place of Logf and Fatalf.
type Host interface {
	// Context ends when the user interrupts.
	Context() context.Context
	// Conclude is called once for each Run, Explore or case of the catalogue.
	Conclude(Verdict)
	// Command returns the command that repeats the current case, from the replay file if that is not "".
	Command(replayFile string) string
	// Webhooks returns the way to the running operator's webhook server, or nil if it has none.
	Webhooks() Webhooks
}

// Webhooks reaches a webhook server in another process.
type Webhooks interface {
	http.RoundTripper
	// Up reports whether the server accepts connections now.
	Up() bool
}

// A Status sums a verdict up.
type Status string

// The statuses.
const (
	Passed Status = "passed"
	Failed Status = "failed"
	// Unjudged means that the case could not run, or checked nothing.
	Unjudged Status = "error"
	// Inapplicable means that the case has no meaning for this operator or backend.
	Inapplicable Status = "not applicable"
)

// A Verdict is the end of one case. Its texts hold no Secret value and no control character but newlines.
type Verdict struct {
	Status Status
	// Checks names the checks that failed.
	Checks []string
	// Text is the report, the reason, or for a pass what was covered.
	Text string
	// Page is the report as HTML, for a failure.
	Page []byte
	// Runs counts the runs that were made.
	Runs  int
	Notes []string
}
