package conform

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/cli/mounts"
	"github.com/seatrial-dev/seatrial/internal/cli/operator"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
)

const (
	// jobVariable names the file of the job that a process is to work on.
	jobVariable = "SEATRIAL_CONFORM_JOB"
	// helpVariable names the case with whose search it is to help. Without it, the process runs whole cases.
	helpVariable = "SEATRIAL_CONFORM_HELP"
)

// DeadProxy is the address of a proxy on whose port nothing can listen.
const DeadProxy = "http://127.0.0.1:0"

// A Job is all that the command tells the processes that run its cases.
// They are copies of the command or, for a Go operator on the virtual clock, of that operator.
type Job struct {
	Cluster                          backend.Options
	Inputs                           Inputs
	Search                           engine.Search
	Horizon, StartTimeout, RetryWait time.Duration

	// Operator is the program to run on the real clock. It is nil if the process is the operator itself.
	Operator *operator.Options
	// Earlier is the binary of an earlier version of that program, or "". Overlap is how long both run in the upgrade.
	Earlier string
	Overlap time.Duration
	// Namespace and Mounts are those of the operator's container.
	Namespace string
	Mounts    mounts.Table

	// Flags and Words are what stands before and after the choice of a case in the command that repeats it.
	Flags, Words []string
	// Dir is a folder that lasts as long as the command. KeepLog asks for the operator's output there.
	Dir     string
	KeepLog bool
}

// ErrNoJob is returned by ReadJob in a process that the command has not started.
var ErrNoJob = errors.New(jobVariable + " is not set")

// ReadJob returns the job of this process, and hides it from the process's children.
func ReadJob() (job Job, err error) {
	file := os.Getenv(jobVariable)
	if file == "" {
		return job, ErrNoJob
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return job, err
	}
	err = errors.Join(json.Unmarshal(data, &job), os.Unsetenv(jobVariable))
	return job, err
}

func (j Job) file() string { return filepath.Join(j.Dir, "job.json") }

// crowded is a file that exists once the operator has found a port taken.
func (j Job) crowded() string { return filepath.Join(j.Dir, "crowded") }

// logPattern fits the files that hold the operator's output, one for each copy.
const logPattern = "operator-*.log"

// NewLog returns a file for the output of one copy of the operator. The names sort by age.
func (j Job) NewLog() (*os.File, error) {
	name := strings.Replace(logPattern, "*", fmt.Sprint(time.Now().UnixNano(), "-", os.Getpid()), 1)
	return os.OpenFile(filepath.Join(j.Dir, name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
}

// Spec returns what the cases share, but for the operator.
func (j Job) Spec() engine.Spec {
	var earlier *scheduler.Process
	if j.Earlier != "" {
		earlier = &scheduler.Process{Name: "controller"}
	}
	return engine.Spec{
		Earlier: earlier, Overlap: j.Overlap,
		Cluster: j.Cluster, Search: j.Search, RealClock: j.Operator != nil,
		Horizon: j.Horizon, StallTimeout: j.StartTimeout, RetryWait: j.RetryWait,
	}
}

// command returns the command that repeats a case, from a replay file if that is not "".
func (j Job) command(name, replayFile string) string {
	words := slices.Concat([]string{"seatrial", "conform"}, j.Flags, []string{"--case=" + name})
	if replayFile != "" {
		words = append(words, "--replay="+replayFile)
	}
	if len(j.Words) > 0 {
		words = slices.Concat(words, []string{"--"}, j.Words)
	}
	return shellescape.QuoteCommand(words)
}

// WriteLog joins the output of all copies of the operator, up to a limit.
func (j Job) WriteLog(to io.Writer) error {
	room := int64(operator.MaxLog)
	files, _ := fs.Glob(os.DirFS(j.Dir), logPattern) // the pattern is well formed
	for _, name := range files {
		file, err := os.Open(filepath.Join(j.Dir, name))
		if err != nil {
			return err
		}
		n, err := io.Copy(to, io.LimitReader(file, room))
		if room -= n; errors.Join(err, file.Close()) != nil {
			return err
		}
	}
	return nil
}
