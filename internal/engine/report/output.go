package report

import (
	"regexp"
	"slices"
	"strings"
)

// maxOutput is how many lines of an operator's output the text shows. The page has all that were kept.
const maxOutput = 8

var complaint = regexp.MustCompile(`(?i)error|fail|exception|forbidden|denied|refus|cannot|\b[45]\d\d\b`)

// writeOutput adds the end of what a program of its own printed up to the failure: its complaints, if it made any.
func (f *Failure) writeOutput(b *strings.Builder) {
	history := f.Run.History
	if len(f.Violations) > 0 {
		history = history[:min(f.Violations[0].Entries, len(history))]
	}
	var all, complaints []string
	for _, e := range history {
		if e.Pass != nil {
			return // what reconciles log is on the page only
		}
		for _, text := range e.Logs {
			text = f.secretsSeen().logLine(nil, text)
			if all = slices.Compact(append(all, text)); complaint.MatchString(text) &&
				!slices.Contains(complaints, text) {
				complaints = append(complaints, text)
			}
		}
	}
	if len(complaints) > 0 {
		all = complaints
	}
	if len(all) > 0 {
		b.WriteString("\nFrom the operator's own output:\n")
	}
	for _, text := range all[max(len(all)-maxOutput, 0):] {
		line := []rune(f.clean(text))
		if len(line) > 400 {
			line = append(line[:397], '.', '.', '.')
		}
		b.WriteString("  " + string(line) + "\n")
	}
}
