package conform

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// A display tells of each verdict and finding as it comes. On a terminal its last line shows what is running.
type display struct {
	out   io.Writer
	total int
	began time.Time
	// width returns that of the terminal, or 0 if out is none.
	width func() int
	stop  chan struct{}

	mu      sync.Mutex
	done    int
	running []string
	told    map[string]bool
	// shown is the length of the last line, which the next output overwrites.
	shown int
}

func newDisplay(out io.Writer, total int) *display {
	d := &display{out: out, total: total, began: time.Now(), stop: make(chan struct{}), told: map[string]bool{}}
	d.width = func() (columns int) {
		if file, ok := out.(*os.File); ok {
			columns, _, _ = term.GetSize(int(file.Fd())) // it fails for anything else
		}
		return columns
	}
	go func() {
		for ticks := time.Tick(time.Second); ; {
			select {
			case <-ticks:
				d.update(func() {})
			case <-d.stop:
				return
			}
		}
	}()
	return d
}

// update makes a change, which may print, and then draws the last line again.
func (d *display) update(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.shown > 0 {
		fmt.Fprintf(d.out, "\r%*s\r", d.shown, "")
		d.shown = 0
	}
	change()
	if width := d.width(); width > 1 && len(d.running) > 0 {
		line := []rune(fmt.Sprintf("%v, %d of %d cases done, running %s",
			time.Since(d.began).Round(time.Second), d.done, d.total, strings.Join(d.running, ", ")))
		d.shown = min(len(line), width-1)
		fmt.Fprint(d.out, string(line[:d.shown]))
	}
}

func (d *display) say(line string) { d.update(func() { fmt.Fprintln(d.out, redact.Line(line)) }) }

// begin shows a case as running until end is called.
func (d *display) begin(name string) (end func()) {
	d.update(func() { d.running = append(d.running, name) })
	return func() {
		d.update(func() { d.running = slices.DeleteFunc(d.running, func(other string) bool { return other == name }) })
	}
}

func (d *display) finish(r Result) {
	d.update(func() {
		d.done++
		fmt.Fprintf(d.out, "[%d/%d] %s: %s (%s)\n",
			d.done, d.total, r.Name, r.Status, r.Duration.Round(100*time.Millisecond))
		for _, f := range r.Findings {
			if sentence := headline(f); !d.told[sentence] {
				d.told[sentence] = true
				fmt.Fprintf(d.out, "  %s: %s\n", verdictOn(f), sentence)
			}
		}
	})
}

func (d *display) takeBack() { d.update(func() { d.done-- }) }

func (d *display) close() { close(d.stop) }
