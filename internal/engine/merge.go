package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
	"github.com/seatrial-dev/seatrial/internal/kube/plural"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// resultVersion is the format of the files in which shards leave their results.
const resultVersion = 1

// A Shard is the result of one part of a search, as it is stored.
type Shard struct {
	Version int
	// Test names the search, and the shard is number Part of Parts.
	Test        string
	Part, Parts int
	Result
}

// writeResult stores the result for a later merge, if the user wants that.
func (s *session) writeResult(result Result) error {
	if s.options.Results == "" {
		return nil
	}
	shard := Shard{
		resultVersion, strings.TrimSpace(s.spec.Caller.Package + " " + s.testName()),
		s.options.part, s.options.parts, result,
	}
	shard.Coverage.WhyUnjudged, shard.Coverage.Notes = "", nil // the result's own texts have them, with Secrets hidden
	data, err := json.Marshal(shard)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s-%d-of-%d.json", FolderName(shard.Test), shard.Part, shard.Parts)
	return trace.WriteWhole(filepath.Join(s.options.Results, name), data)
}

// ReadShard reads what a search with a folder for results has written there.
func ReadShard(path string) (shard Shard, err error) {
	data, err := manifest.ReadFile(nil, path)
	if err == nil {
		err = json.Unmarshal(data, &shard)
	}
	if err == nil && (shard.Version != resultVersion || shard.Part < 0 || shard.Part >= shard.Parts ||
		slices.ContainsFunc(shard.Findings, func(f Finding) bool { return len(f.Causes) == 0 })) {
		err = fmt.Errorf("it is not a result of format version %d", resultVersion)
	}
	if err != nil {
		return shard, fmt.Errorf("%s: %w", path, err)
	}
	return shard, nil
}

// Merge joins the results of all the shards of one search into the result of the whole.
// If one is missing, that is no pass.
func Merge(shards []Shard) Result {
	merged := Result{Status: Passed}
	var problems []string
	var all []Finding
	for part := range shards[0].Parts {
		i := slices.IndexFunc(shards, func(s Shard) bool { return s.Part == part && s.Parts == shards[0].Parts })
		if i < 0 {
			problems = append(problems, fmt.Sprintf("seatrial: there is no result of shard %d/%d", part, shards[0].Parts))
			continue
		}
		if shards[i].Status == Unjudged {
			problems = append(problems, shards[i].Text)
		}
		merged.Runs, all = merged.Runs+shards[i].Runs, append(all, shards[i].Findings...)
		merged.Coverage.Merge(shards[i].Coverage)
	}
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(a.Run, b.Run) })
	for _, f := range all {
		if !slices.ContainsFunc(pointers(merged.Findings), func(earlier *Finding) bool {
			return earlier.Absorb(f.Finding)
		}) {
			merged.Findings = append(merged.Findings, f)
		}
	}
	merged.Findings = slices.DeleteFunc(merged.Findings, func(f Finding) bool {
		return slices.ContainsFunc(all, func(worse Finding) bool {
			return !worse.Advice && slices.ContainsFunc(worse.Causes, f.Milder)
		})
	})
	slices.SortStableFunc(merged.Findings, func(a, b Finding) int { return a.Compare(&b.Finding) })
	if len(problems) > 0 {
		merged.Status = Unjudged
	}
	var texts []string
	for _, f := range merged.Findings {
		if texts = append(texts, f.Text); f.Fails {
			merged.Status = Failed
		}
	}
	closing := fmt.Sprintf("%s in %s, with %d of the %d single faults and early steps tried.",
		closingLine(merged.Findings, merged.Runs), plural.Count(shards[0].Parts, "shard"),
		merged.Coverage.Swept, merged.Coverage.SweepSize)
	merged.Text = redact.Lines(strings.Join(slices.Concat(texts, problems, []string{closing}), "\n"))
	return merged
}

func pointers[E any](items []E) []*E {
	each := make([]*E, len(items))
	for i := range items {
		each[i] = &items[i]
	}
	return each
}
