package operator

import (
	"bytes"
	"fmt"
	"io"
	"strings"
)

const (
	// MaxLog is how much of an operator's output is logged.
	MaxLog = 64 << 20

	tailBytes = 8 << 10
	tailLines = 20
)

// A Tail keeps the end of what is written to it.
type Tail struct {
	data []byte
	cut  bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	if extra := len(t.data) - tailBytes; extra > 0 {
		t.data, t.cut = t.data[:copy(t.data, t.data[extra:])], true
	}
	return len(p), nil
}

// String has whole lines only: part of a Secret's value would not be recognised and hidden.
func (t *Tail) String() string {
	data := t.data
	if t.cut {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	text := strings.TrimSpace(strings.ReplaceAll(string(data), "\r\n", "\n"))
	switch lines := strings.Split(text, "\n"); {
	case text != "":
		return "; its output ends:\n" + strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
	case t.cut:
		return "; its last line of output is too long to show"
	}
	return ", with no output"
}

// boundedLog stops at a limit, and never fails: a full disk must not break the operator's pipe.
type boundedLog struct {
	to   io.Writer
	room int
}

func (l *boundedLog) Write(p []byte) (int, error) {
	if l.room > 0 {
		_, _ = l.to.Write(p[:min(len(p), l.room)])
		if l.room -= len(p); l.room <= 0 {
			fmt.Fprintf(l.to, "\n--- seatrial logs no more than %d MiB\n", MaxLog>>20)
		}
	}
	return len(p), nil
}

// A lineWriter passes on whole lines.
// One that is too long is dropped, since part of a Secret's value would not be hidden.
type lineWriter struct {
	onLine  func(string)
	pending []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if len(w.pending) <= tailBytes {
			w.pending = append(w.pending, part...)
		}
		if !bytes.HasSuffix(part, []byte("\n")) {
			break
		}
		if line := bytes.TrimSpace(w.pending); len(line) > 0 && len(w.pending) <= tailBytes {
			w.onLine(string(line))
		}
		w.pending = w.pending[:0]
	}
	return len(p), nil
}
