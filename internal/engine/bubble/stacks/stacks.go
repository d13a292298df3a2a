// Package stacks reads the stack dumps that the Go runtime prints.
package stacks

import (
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
)

// A Goroutine is what a stack dump says about one goroutine.
type Goroutine struct {
	ID uint64
	// Parent is the goroutine that started it.
	Parent uint64
	// State is the runtime's word for what it is doing, such as "IO wait".
	State string
	// Bubble is the number of its bubble of testing/synctest, or 0.
	Bubble uint64
	// Site is the innermost line of the user's code on its stack, or "".
	Site string
	// Top is the innermost function outside the runtime and its locks.
	Top string
	// SiteIsTop is set if Top is the function at Site.
	SiteIsTop bool

	header string
}

// Self returns the caller's goroutine, with only its ID, state and bubble.
func Self() Goroutine {
	var buf [128]byte
	return parseHeader(string(buf[:runtime.Stack(buf[:], false)]))
}

// All returns every goroutine of the process. The caller's is the first.
func All() []Goroutine {
	buf := make([]byte, 256<<10)
	n := runtime.Stack(buf, true)
	for n == len(buf) {
		buf = make([]byte, 4*len(buf))
		n = runtime.Stack(buf, true)
	}
	return Parse(string(buf[:n]))
}

// Parse returns the goroutines in a dump, and skips any other paragraph.
func Parse(dump string) []Goroutine {
	var all []Goroutine
	for text := range strings.SplitSeq(strings.TrimSpace(dump), "\n\n") {
		if strings.HasPrefix(text, "goroutine ") {
			g := parseHeader(text)
			g.readFrames(text)
			all = append(all, g)
		}
	}
	return all
}

// parseHeader reads a line such as "goroutine 7 [select (durable), synctest bubble 2]:".
func parseHeader(text string) Goroutine {
	var g Goroutine
	g.header, _, _ = strings.Cut(text, "\n")
	g.ID = number(strings.TrimPrefix(g.header, "goroutine "))
	_, notes, _ := strings.Cut(g.header, "[")
	notes, _, _ = strings.Cut(notes, "]")
	notes, _, _ = strings.Cut(notes, " labels:{")
	g.State, _, _ = strings.Cut(notes, ",")
	if _, bubble, ok := strings.Cut(notes, "synctest bubble "); ok {
		g.Bubble = number(bubble)
	}
	return g
}

// number reads the digits at the start of a text.
func number(text string) uint64 {
	n, _ := strconv.ParseUint(text[:len(text)-len(strings.TrimLeft(text, "0123456789"))], 10, 64)
	return n
}

// Label returns the value of a profiler label, which a dump shows only with GODEBUG=tracebacklabels=1.
// Go 1.26 quotes every key and value, and Go 1.27 only those with unusual characters.
func (g Goroutine) Label(key string) string {
	pair := regexp.MustCompile(`("(?:[^"\\]|\\.)*"|[\w./]+): ("(?:[^"\\]|\\.)*"|[\w./]*)`)
	_, labels, _ := strings.Cut(g.header, "{")
	for _, match := range pair.FindAllStringSubmatch(labels, -1) {
		if unquote(match[1]) == key {
			return unquote(match[2])
		}
	}
	return ""
}

func unquote(text string) string {
	if plain, err := strconv.Unquote(text); err == nil {
		return plain
	}
	return text
}

// readFrames reads the frames, each a line with the function and a line with its position.
func (g *Goroutine) readFrames(text string) {
	var function string
	for line := range strings.Lines(text) {
		position, isPosition := strings.CutPrefix(strings.TrimRight(line, "\n"), "\t")
		if !isPosition {
			function = strings.TrimPrefix(position, "created by ")
			if _, parent, ok := strings.Cut(function, " in goroutine "); ok {
				g.Parent = number(parent)
			}
			continue
		}
		position, _, _ = strings.Cut(position, " +0x")
		colon := strings.LastIndexByte(position, ':')
		if colon < 0 || g.Site != "" {
			continue
		}
		if callsite.IsUser(function, position[:colon]) {
			g.Site = callsite.Format(position[:colon], int(number(position[colon+1:])))
			g.SiteIsTop = g.Top == ""
		}
		if g.Top == "" && !isRuntimeOrLock(function) {
			g.Top = function[:max(strings.LastIndexByte(function, '('), 0)]
		}
	}
}

func isRuntimeOrLock(function string) bool {
	return slices.ContainsFunc([]string{"runtime.", "sync.", "internal/", "k8s.io/utils/keymutex."},
		func(prefix string) bool { return strings.HasPrefix(function, prefix) })
}

// Durable reports whether g waits for another goroutine or a timer of its bubble, so that the clock may move.
func (g Goroutine) Durable() bool { return strings.Contains(g.State, "(durable)") }

// WaitsForMutex reports whether g waits for a sync.Mutex or a sync.RWMutex.
func (g Goroutine) WaitsForMutex() bool { return strings.Contains(g.State, "Mutex.") }

// Busy reports whether g runs, or would if it had a processor.
func (g Goroutine) Busy() bool {
	return g.State == "running" || g.State == "runnable" || g.State == "preempted" || strings.HasPrefix(g.State, "GC ")
}
