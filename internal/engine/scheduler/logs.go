package scheduler

import (
	"context"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
)

// logger keeps what reconciles log, if the run wants that.
func (in *instance) logger() logr.Logger {
	r := in.run
	if !r.req.Logs {
		return logr.New(silence{})
	}
	return funcr.New(func(prefix, args string) {
		p := in.passOf(context.Background())
		if p == nil {
			return
		}
		r.locked(func() {
			for _, e := range slices.Backward(r.recorder.rec.History) {
				if e.Pass == p.Pass && !r.recorder.over {
					e.Logs = append(e.Logs, strings.TrimSpace(prefix+" "+args))
					return
				}
			}
		})
	}, funcr.Options{Verbosity: 1})
}

// silence discards logs. logr.Discard will not do: controller-runtime takes it for unset.
type silence struct{}

func (silence) Init(logr.RuntimeInfo)            {}
func (silence) Enabled(int) bool                 { return false }
func (silence) Info(int, string, ...any)         {}
func (silence) Error(error, string, ...any)      {}
func (s silence) WithValues(...any) logr.LogSink { return s }
func (s silence) WithName(string) logr.LogSink   { return s }

// quietLibraries sets the global loggers, unless the test has. An unset controller-runtime logger keeps every
// logger derived from it, and prints a stack after 30 seconds. Through klog, client-go would print some lines for
// each of thousands of runs.
var quietLibraries = sync.OnceFunc(func() {
	logf.SetLogger(logr.New(silence{})) // it has no effect a second time
	if reflect.TypeOf(klog.Background().GetSink()) == reflect.TypeOf(klog.NewKlogr().GetSink()) {
		klog.SetLogger(textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(betweenRuns{}))))
	}
})

// betweenRuns is standard error, except while a run is under way.
type betweenRuns struct{}

func (betweenRuns) Write(line []byte) (int, error) {
	if running.Load() != nil {
		return len(line), nil
	}
	return os.Stderr.Write(line)
}
