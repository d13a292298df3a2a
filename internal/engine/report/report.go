package report

import (
	"strings"

	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// maxInFull is how many findings get their history in the text. The page has them all.
const maxInFull = 3

// A Report is all that one verdict has to tell.
type Report struct {
	// Findings are in order, the worst first.
	Findings []*Failure
	// Stopped is the run that left the search without a verdict, or nil.
	Stopped *Failure
	// Notes are further things that the reader should know. They must be fit to print.
	Notes []string
	// Page is the path of the HTML page, and Closing the last line. Both may be empty.
	Page, Closing string
}

// Text renders the report. Advice, and the findings beyond the first few, get a line and a command each.
func (r *Report) Text() string {
	var parts []string
	var brief string
	for i, f := range r.Findings {
		if i < maxInFull && !f.Advice {
			parts = append(parts, f.Text())
		} else {
			brief += f.Brief()
		}
	}
	if brief != "" {
		parts = append(parts, brief)
	}
	if r.Stopped != nil {
		parts = append(parts, r.Stopped.Text())
	}
	for _, note := range r.Notes {
		parts = append(parts, "Note: "+note+"\n")
	}
	if r.Page != "" {
		parts = append(parts, "As a page: "+redact.Line(r.Page)+"\n")
	}
	return strings.TrimRight(strings.Join(append(parts, r.Closing), "\n"), "\n")
}
