package conform

import (
	"bytes"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine"
)

const (
	// maxHistory and maxHistories keep the summary within the megabyte that GitHub shows.
	maxHistory   = 16 << 10
	maxHistories = 30
)

// asText keeps what a user or an operator wrote from being read as Markdown or HTML.
// Within an HTML block, which only an empty line ends, Markdown is not read.
func asText(text string) string { return strings.ReplaceAll(html.EscapeString(text), "\n", "&#10;") }

// Markdown gives a summary for the page of a CI job.
func (rs Results) Markdown() ([]byte, error) {
	var out bytes.Buffer
	fmt.Fprintf(&out, "## Seatrial: %s\n\n", rs.Summary())
	details := func(title, text string) {
		if len(text) > maxHistory {
			text = strings.ToValidUTF8(text[:maxHistory], "") + "\n..."
		}
		fmt.Fprintf(&out, "<details><summary>%s</summary><pre>%s</pre></details>\n\n", asText(title), asText(text))
	}
	found := rs.distinct()
	for _, f := range found[:min(len(found), maxHistories)] {
		details(verdictOn(f)+": "+headline(f), f.Text)
	}
	if len(found) > maxHistories {
		fmt.Fprintf(&out, "The job's log has %d more findings.\n\n", len(found)-maxHistories)
	}
	if i := slices.IndexFunc(rs, func(r Result) bool { return r.Status == engine.Unjudged }); i >= 0 {
		details("No verdict: "+rs[i].Brief(), rs[i].Text)
	}
	out.WriteString("<table>\n<tr><th>Case</th><th>Verdict</th><th>Runs</th><th>Detail</th></tr>\n")
	for _, r := range rs {
		fmt.Fprintf(&out, "<tr><td>%s</td><td>%s</td><td>%d</td><td>%s</td></tr>\n",
			asText(r.Name), r.Status, r.Runs, asText(r.Brief()))
	}
	out.WriteString("</table>\n")
	return out.Bytes(), nil
}
