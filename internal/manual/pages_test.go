package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var goBlock = regexp.MustCompile("(?s)```go\r?\n(.*?)```")

func squeezed(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`[ \t\r]+`).ReplaceAllString(string(data), "")
}

// TestPagesShowCodeThatRuns pairs docs/NAME.md with NAME_test.go here.
func TestPagesShowCodeThatRuns(t *testing.T) {
	for _, page := range []string{"faults", "matchers", "fixtures", "migrating"} {
		code := squeezed(t, page+"_test.go")
		blocks := goBlock.FindAllStringSubmatch(squeezed(t, filepath.Join("..", "..", "docs", page+".md")), -1)
		if len(blocks) == 0 {
			t.Errorf("docs/%s.md shows no code", page)
		}
		for _, block := range blocks {
			if !strings.Contains(code, block[1]) {
				t.Errorf("docs/%s.md shows code that %[1]s_test.go lacks:\n%s", page, block[1])
			}
		}
	}
}
