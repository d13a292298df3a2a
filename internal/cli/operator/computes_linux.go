package operator

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// computes reports whether a thread of the process, or of one that descends from it, runs or waits for a
// processor or a disk. What cannot be read has ended, and does not compute.
func computes(pid int) bool {
	threads, _ := procfs.AllThreads(pid)
	for _, thread := range threads {
		if stat, _ := thread.Stat(); stat.State == "R" || stat.State == "D" {
			return true
		}
		children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, thread.PID))
		for word := range strings.FieldsSeq(string(children)) {
			if child, err := strconv.Atoi(word); err == nil && computes(child) {
				return true
			}
		}
	}
	return false
}
