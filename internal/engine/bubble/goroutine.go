package bubble

import (
	"cmp"
	"context"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/callsite"
)

// A Goroutine is what a stack dump says about one goroutine.
type Goroutine struct {
	ID uint64
	// State is the runtime's word for what it is doing, such as "IO wait".
	State string
	// Site is the innermost line of the user's code on its stack, or "".
	Site string

	parent       uint64
	top          string // the innermost function outside the runtime
	bubble       string
	mark         string // from Mark, on this goroutine or the one that started it
	lockedByUser bool   // the first frame beneath package sync is the user's
}

// GoroutineID returns the caller's goroutine number.
func GoroutineID() uint64 { return self().ID }

func self() Goroutine {
	var buf [256]byte
	return parseHeader(string(buf[:runtime.Stack(buf[:], false)]))
}

// parseHeader reads a line such as "goroutine 7 [select (durable), synctest bubble 2]:".
func parseHeader(text string) Goroutine {
	header, _, _ := strings.Cut(text, "\n")
	id, _, _ := strings.Cut(strings.TrimPrefix(header, "goroutine "), " ")
	_, notes, _ := strings.Cut(header, "[")
	var g Goroutine
	g.ID, _ = strconv.ParseUint(id, 10, 64)
	if end := strings.IndexAny(notes, ",]"); end >= 0 {
		g.State = notes[:end]
	}
	if _, number, ok := strings.Cut(notes, "synctest bubble "); ok {
		g.bubble = number[:len(number)-len(strings.TrimLeft(number, "0123456789"))]
	}
	g.bubble, g.mark = cmp.Or(g.bubble, label(notes, realLabel)), label(notes, "after")
	return g
}

func label(header, key string) string {
	_, rest, _ := strings.Cut(header, `"`+key+`": "`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}

// Mark notes the line of the user's code that the caller has reached. Goroutines
// that it starts inherit the note, so that a stall in one of them can be traced.
func (b *Bubble) Mark(site string) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(append([]string{"after", site}, b.labels...)...)))
}

// findSite reads the frames, each a line with the function and a line with its position.
func (g *Goroutine) findSite(text string) {
	var function string
	for line := range strings.Lines(text) {
		position, isPosition := strings.CutPrefix(strings.TrimRight(line, "\n"), "\t")
		if !isPosition {
			function = strings.TrimPrefix(position, "created by ")
			if _, parent, ok := strings.Cut(function, " in goroutine "); ok {
				g.parent, _ = strconv.ParseUint(parent, 10, 64)
			}
			continue
		}
		position, _, _ = strings.Cut(position, " +0x")
		colon := strings.LastIndexByte(position, ':')
		if colon < 0 || g.Site != "" {
			continue
		}
		if callsite.IsUser(function, position[:colon]) {
			number, _ := strconv.Atoi(position[colon+1:])
			g.Site = callsite.Format(position[:colon], number)
			g.lockedByUser = g.top == ""
		}
		if g.top == "" && !isLocking(function) {
			g.top = function[:max(strings.LastIndexByte(function, '('), 0)]
		}
	}
}

func isLocking(function string) bool {
	for _, prefix := range []string{"runtime.", "sync.", "internal/", "k8s.io/utils/keymutex."} {
		if strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return false
}

func (g Goroutine) durable() bool { return strings.Contains(g.State, "(durable)") }

func (g Goroutine) waitsForMutex() bool { return strings.Contains(g.State, "Mutex.") }

func (g Goroutine) busy() bool {
	return g.State == "running" || g.State == "runnable" || g.State == "preempted" || strings.HasPrefix(g.State, "GC ")
}
