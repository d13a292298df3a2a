package standin

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/seatrial-dev/seatrial/internal/cli/operator"
)

// A capture is the file that gets what the operator prints, and what it logs outside its manager.
type capture struct {
	file *os.File
	// from is where the output of the latest process begins.
	from int64
}

var output capture

// captureOutput changes the files themselves, and not the variables, since loggers have copied those.
func captureOutput(file *os.File) {
	output.file = file
	*os.Stdout, *os.Stderr = *file, *file
	logger := funcr.New(func(prefix, args string) {
		if _, replaced := current(); !replaced {
			fmt.Fprintln(file, strings.TrimSpace(prefix+" "+args))
		}
	}, funcr.Options{LogInfoLevel: new("")})
	if !job.KeepLog {
		logger = logger.V(1) // errors only
	}
	ctrl.SetLogger(logger) // only the first call counts
	klog.SetLogger(logger)
}

// begin drops the output so far, unless the user wants it and there is room.
func (c *capture) begin() {
	if info, err := c.file.Stat(); err == nil && job.KeepLog && info.Size() < operator.MaxLog {
		fmt.Fprintln(c.file, "--- seatrial starts the operator")
		c.from = info.Size()
		return
	}
	if !job.KeepLog {
		c.from = 0
	}
	_ = c.file.Truncate(c.from) // the output only explains an exit
}

// tail returns the end of the latest process's output, as the end of a sentence.
func (c *capture) tail() string {
	var tail operator.Tail
	_, _ = io.Copy(&tail, io.NewSectionReader(c.file, c.from, operator.MaxLog))
	return tail.String()
}

// IgnoreLogger stands in for klog.SetLogger.
func IgnoreLogger(logr.Logger, ...klog.LoggerOption) {}

// InitLogs stands in for its namesake in k8s.io/component-base, which starts a goroutine that outlives the process.
func InitLogs() {}

// ApplyLogging stands in for ValidateAndApply in k8s.io/component-base, which refuses a second call.
func ApplyLogging(...any) error { return nil }
