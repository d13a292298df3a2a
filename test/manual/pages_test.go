package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var goBlock = regexp.MustCompile("(?is)(?:```|~~~)go(?:lang)?\\b[^\n]*\n(.*?)(?:```|~~~)")

func squeezed(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`[ \t\r]+`).ReplaceAllString(string(data), "")
}

func glob(t *testing.T, patterns ...string) (files []string) {
	t.Helper()
	for _, pattern := range patterns {
		found, err := filepath.Glob(filepath.FromSlash(pattern))
		if err != nil || len(found) == 0 {
			t.Fatalf("%s: no file (%v)", pattern, err)
		}
		files = append(files, found...)
	}
	return files
}

// Each Go block of each page must stand, unchanged but for spaces, in a test of
// this package or of the quickstart.
func TestPagesShowCodeThatRuns(t *testing.T) {
	var code strings.Builder
	for _, file := range glob(t, "*_test.go", "../../examples/quickstart/*_test.go") {
		code.WriteString(squeezed(t, file))
	}
	blocks := 0
	for _, page := range glob(t, "../../*.md", "../../docs/*.md") {
		for _, block := range goBlock.FindAllStringSubmatch(squeezed(t, page), -1) {
			if blocks++; !strings.Contains(code.String(), "\n"+block[1]) {
				t.Errorf("%s shows code that no test runs:\n%s", page, block[1])
			}
		}
	}
	if blocks == 0 {
		t.Error("no page shows code")
	}
}
