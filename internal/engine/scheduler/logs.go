package scheduler

import (
	"context"
	"strings"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
)

// logger keeps what reconciles log, if the run wants that.
func (in *instance) logger() logr.Logger {
	r := in.run
	if !r.req.Logs {
		return logr.New(silence{})
	}
	return funcr.New(func(prefix, args string) {
		if in.passOf(context.Background()) != nil {
			r.locked(func() { r.recorder.last().Logs = append(r.recorder.last().Logs, strings.TrimSpace(prefix+" "+args)) })
		}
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
