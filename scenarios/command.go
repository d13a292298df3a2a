package scenarios

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"
)

// commandFor returns what makes the command that runs a test alone. go test runs in the package's
// folder, so the relative path of a replay file works from anywhere in the module.
func commandFor(test string) func(replayFile string, seed uint64) string {
	return func(replayFile string, seed uint64) string {
		switch {
		case replayFile != "":
			return command(test, "SEATRIAL_REPLAY="+shellescape.Quote(filepath.ToSlash(replayFile)))
		case seed != 0:
			return command(test, fmt.Sprint("SEATRIAL_SEED=", seed))
		}
		return command(test, "")
	}
}

func command(test, setting string) string {
	words := []string{setting}
	if backend := os.Getenv("SEATRIAL_BACKEND"); backend != "" {
		words = append(words, "SEATRIAL_BACKEND="+shellescape.Quote(backend))
	}
	words = append(words, "go test")
	if info, ok := debug.ReadBuildInfo(); ok {
		if i := slices.IndexFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == "-tags" }); i >= 0 {
			words = append(words, "-tags="+shellescape.Quote(info.Settings[i].Value))
		}
	}
	flag, pattern := selection(test)
	words = append(words, shellescape.Quote(testPackage()),
		strings.Replace(flag, "-test.", "-", 1)+"="+shellescape.Quote(pattern))
	return strings.TrimSpace(strings.Join(words, " "))
}

func testPackage() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		if path, ok := strings.CutSuffix(info.Path, ".test"); ok && path != "command-line-arguments" {
			return path
		}
	}
	return "."
}

func underGinkgo() bool { return bytes.Contains(debug.Stack(), []byte("github.com/onsi/ginkgo")) }

// selection returns the test binary's flag and pattern that select the calling test.
func selection(name string) (flag, pattern string) {
	if underGinkgo() {
		return "-ginkgo.focus", literal(name) + "$" // the text that it is matched against begins with the suite's name
	}
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = "^" + literal(part) + "$"
	}
	return "-test.run", strings.Join(parts, "/")
}

// literal returns a pattern for text, with no character in it that a terminal would act on.
func literal(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '.'
		}
		return r
	}, strings.ReplaceAll(regexp.QuoteMeta(text), "\n", `\n`))
}
