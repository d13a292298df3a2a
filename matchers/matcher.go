package matchers

import (
	"fmt"
	"strings"
	"sync"

	"github.com/onsi/gomega/types"

	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// verdict is the result of one match. It reads as "Expected SUBJECT to WANT, but SEEN".
type verdict struct {
	ok            bool
	subject, seen string
}

// base makes a Gomega matcher of a check. It holds only functions, so that a
// matcher which Gomega prints whole gives away no object.
type base struct {
	name  string
	want  func() string
	check func(actual any) (verdict, error)

	mu   sync.Mutex
	last verdict
}

func (b *base) init(name string, want func() string, check func(any) (verdict, error)) {
	b.name, b.want, b.check = name, want, check
}

func fixed(text string) func() string { return func() string { return text } }

func newMatcher(name, want string, check func(any) (verdict, error)) types.GomegaMatcher {
	return &base{name: name, want: fixed(want), check: check}
}

// Match implements Gomega's matcher interface.
func (b *base) Match(actual any) (bool, error) {
	v, err := b.check(actual)
	if err != nil {
		return false, fmt.Errorf("%s: %w", b.name, err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.last = v
	return v.ok, nil
}

// FailureMessage describes the latest match.
func (b *base) FailureMessage(any) string { return b.message("to") }

// NegatedFailureMessage describes the latest match.
func (b *base) NegatedFailureMessage(any) string { return b.message("not to") }

// GomegaString is how the matcher appears in the messages of matchers that hold it.
func (b *base) GomegaString() string { return redact.Lines(b.want()) }

func (b *base) message(to string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return redact.Lines(fmt.Sprintf("Expected %s\n%s %s\nbut %s", b.last.subject, to, b.want(), b.last.seen))
}

// maxLines keeps a message about a huge list readable.
const maxLines = 50

// listing puts lines under a heading, or gives none if there are no lines.
func listing(heading string, lines []string, none string) string {
	if len(lines) == 0 {
		return none
	}
	if len(lines) > maxLines {
		lines = append(lines[:maxLines:maxLines], fmt.Sprintf("and %d more", len(lines)-maxLines))
	}
	return heading + indent(strings.Join(lines, "\n"))
}

func indent(text string) string {
	return "\n    " + strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n    ")
}

// unpaired pairs each of n wants with a different one of m candidates, as many
// as can be, and returns the wants that are left.
func unpaired(n, m int, fits func(want, candidate int) bool) (left []int) {
	takenBy, firstFree := make(map[int]int, m), 0
	var place func(want int, tried map[int]bool) bool
	place = func(want int, tried map[int]bool) bool {
		for _, taken := takenBy[firstFree]; taken; _, taken = takenBy[firstFree] {
			firstFree++
		}
		for candidate := firstFree; candidate < m; candidate++ {
			if _, taken := takenBy[candidate]; !taken && fits(want, candidate) {
				takenBy[candidate] = want
				return true
			}
		}
		for candidate := range m {
			if rival, taken := takenBy[candidate]; taken && !tried[candidate] && fits(want, candidate) {
				if tried[candidate] = true; place(rival, tried) {
					takenBy[candidate] = want
					return true
				}
			}
		}
		return false
	}
	for want := range n {
		if !place(want, map[int]bool{}) {
			left = append(left, want)
		}
	}
	return left
}
