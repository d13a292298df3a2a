package differential

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"
)

// A script is a named list of lines: requests, or requests with their answers.
type script struct {
	name  string
	lines []string
}

func readScripts(t *testing.T, path string) (scripts []script) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		if name, ok := strings.CutPrefix(line, "== "); ok {
			scripts = append(scripts, script{name: name})
		} else if line != "" && !strings.HasPrefix(line, "#") {
			last := &scripts[len(scripts)-1]
			last.lines = append(last.lines, line)
		}
	}
	return scripts
}

func writeScripts(t *testing.T, path string, scripts []script) {
	t.Helper()
	var out strings.Builder
	for _, s := range scripts {
		fmt.Fprintf(&out, "== %s\n%s\n", s.name, strings.Join(s.lines, "\n"))
	}
	if err := os.WriteFile(path, []byte(out.String()), 0o644); err != nil {
		t.Fatal(err)
	}
}

// A suite is one file of cases.
type suite string

func suites(t *testing.T) (all []suite) {
	paths, err := filepath.Glob("testdata/*.cases")
	if err != nil || len(paths) == 0 {
		t.Fatal("no cases:", err)
	}
	for _, path := range paths {
		all = append(all, suite(strings.TrimSuffix(filepath.Base(path), ".cases")))
	}
	return all
}

func (s suite) cases() string   { return "testdata/" + string(s) + ".cases" }
func (s suite) answers() string { return "testdata/" + string(s) + ".answers" }

// workloads reports whether the suite needs the workload controllers.
func (s suite) workloads() bool { return s == "workloads" }

// mismatch describes the first request that was answered differently.
func mismatch(requests, want, got []string) string {
	if len(want) != len(requests) {
		return "the recording is out of date: run make record"
	}
	for i, request := range requests {
		if want[i] != got[i] {
			return fmt.Sprintf("request %d: %.300s\n  real: %s\n  here: %s",
				i+1, request, around(want[i], got[i]), around(got[i], want[i]))
		}
	}
	return ""
}

// around cuts a long text down to where it departs from another.
func around(text, other string) string {
	at := 0
	for at < min(len(text), len(other)) && text[at] == other[at] {
		at++
	}
	return text[max(0, at-150):min(len(text), at+350)]
}

// A resource is an entry of testdata/resources.yaml.
type resource struct {
	APIVersion, Kind, Plural string
	Cluster                  bool
	Object                   json.RawMessage
}

var resources = sync.OnceValue(func() (all map[string]resource) {
	check(yaml.UnmarshalStrict(must(os.ReadFile("testdata/resources.yaml")), &all))
	return all
})

// check and must panic on a mistake in the suite itself.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
