package report

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// maxStories is how many further stories a headline names.
const maxStories = 5

// longName matches the filler of the long names that stories use.
var longName = regexp.MustCompile(`(?:` + trace.NameFiller + `){6,}`)

// abbreviate shortens those names, and UIDs.
func abbreviate(text string) string {
	return longName.ReplaceAllString(uids.ReplaceAllString(text, "$1…"), trace.NameFiller+"…"+trace.NameFiller)
}

// stories names the run's derived story.
// Advice has only its one line, so that also names the other stories that showed it.
func (f *Failure) stories() string {
	own := f.Run.Plan.Story
	var others []string
	for _, p := range f.Provocations {
		_, about, _ := strings.Cut(strings.TrimSuffix(p, ")"), " (")
		kind, _, _ := strings.Cut(own.About, " ")
		short := strings.TrimPrefix(about, kind+" ")
		if f.Advice && strings.HasPrefix(p, trace.StoryPrefix) && about != own.About && !slices.Contains(others, short) {
			others = append(others, short)
		}
	}
	if len(others) > maxStories {
		others = append(others[:maxStories], fmt.Sprint(len(others)-maxStories, " more"))
	}
	if len(others) == 0 {
		return f.clean(own.String())
	}
	return f.clean(own.String() + ", and likewise for " + strings.Join(others, ", "))
}

// script returns the part of the text that has the steps of a derived story, or "".
func (f *Failure) script() string {
	if len(f.Script) == 0 {
		return ""
	}
	text := "\nSeatrial derived this story. Its steps, for a scenario of your own:\n"
	for _, line := range f.Script {
		text += "  " + redact.Line(f.hide(line)) + "\n"
	}
	return text
}

// storable returns a story in whose names and values those of Secrets are hidden.
func (f *Failure) storable(s *trace.Story) *trace.Story {
	if s == nil {
		return nil
	}
	var hideAll func(value any) any
	hideAll = func(value any) any {
		switch v := value.(type) {
		case string:
			return f.hide(v)
		case []any:
			for i := range v {
				v[i] = hideAll(v[i])
			}
		case map[string]any:
			for key := range v {
				if !slices.Contains([]string{"do", "op", "kind", "apiVersion"}, key) {
					// These words are ours, whatever a Secret holds.
					v[key] = hideAll(v[key])
				}
			}
		}
		return value
	}
	var content any
	data, _ := json.Marshal(s) // a story is JSON throughout
	_ = json.Unmarshal(data, &content)
	data, _ = json.Marshal(hideAll(content))
	hidden := &trace.Story{}
	_ = json.Unmarshal(data, hidden)
	return hidden
}
