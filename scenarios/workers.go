package scenarios

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine"
)

// jobVariable turns a copy of the test binary into a worker.
const jobVariable = "SEATRIAL_WORKER"

// A job names the search that a worker takes part in.
type job struct {
	Test    string
	Ordinal int
}

func currentJob() (j job, isWorker bool) {
	isWorker = json.Unmarshal([]byte(os.Getenv(jobVariable)), &j) == nil
	return j, isWorker
}

// starter returns what makes the command for a worker: this binary, with only the calling test selected.
func (j job) starter() func() (*exec.Cmd, error) {
	selector, pattern := selection(j.Test)
	return func() (*exec.Cmd, error) {
		binary, err := os.Executable()
		encoded, _ := json.Marshal(j) // a string and a number
		var args []string
		flag.Visit(func(f *flag.Flag) { // the user's own flags may shape the scenario
			if !strings.HasPrefix(f.Name, "test.") && !strings.HasPrefix(f.Name, "ginkgo.") || f.Name == "test.short" {
				args = append(args, "-"+f.Name+"="+f.Value.String())
			}
		})
		cmd := exec.Command(binary, append(args, selector+"="+pattern)...)
		cmd.Dir, cmd.Env = firstDir, append(os.Environ(), jobVariable+"="+string(encoded))
		return cmd, err
	}
}

// firstDir is where the test binary started, and so where a copy of it expects to.
var firstDir, _ = os.Getwd()

// do does the job, if it is for this search, and then ends the test. A worker leaves all other searches to its parent.
func (j job) do(t T, spec engine.Spec) {
	if j.Test != spec.Name || j.Ordinal != spec.Ordinal {
		return
	}
	if err := engine.Serve(spec, os.Stdin, os.Stdout); err != nil {
		t.Fatalf("seatrial: %v", err)
	}
	if t, ok := t.(interface{ SkipNow() }); ok {
		t.SkipNow()
	}
}

// workerRisk says what a copy of the test binary would run again, beside the test itself.
// It returns "" if there is nothing.
func workerRisk() string {
	if underGinkgo() {
		return "each further process would run the suite's BeforeSuite again"
	}
	stacks := make([]byte, 1<<20)
	for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		if strings.Contains(stack, "_testmain.go") && !strings.Contains(stack, ".TestMain(") {
			return ""
		}
	}
	return "each further process would run the package's TestMain again"
}
