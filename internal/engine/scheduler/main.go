package scheduler

import (
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/seatrial-dev/seatrial/internal/engine/hooks"
)

// A Host is what a process's Start function can ask of the scheduler, so that it can run an operator's own main function.
type Host struct{ instance *instance }

// HostOf returns the host of the process that was started with config.
func HostOf(config *rest.Config) (Host, bool) {
	t, ok := config.Transport.(*transport)
	if !ok {
		return Host{}, false
	}
	return Host{t.instance}, true
}

// NewManager returns a manager whose controllers the scheduler runs, as it does those of a process with Setup.
func (h Host) NewManager(config *rest.Config, o manager.Options) (manager.Manager, error) {
	if err := hooks.Check(); err != nil {
		return nil, err
	}
	mgr, err := manager.New(config, h.instance.adapt(o))
	if err != nil {
		return nil, err
	}
	return &ownedManager{mgr, h.instance}, nil
}

// Exit ends the process, as if its Start function had returned err.
func (h Host) Exit(err error) {
	f := &h.instance.run.fleet
	f.locked(func() { f.exited(h.instance, err) })
}

// maxOutputLines is how many lines of a process's output are kept with one entry of the history.
const maxOutputLines = 60

// Log puts a line of the process's own output beside the latest entry of the history.
func (h Host) Log(line string) {
	r := h.instance.run
	r.locked(func() {
		if e := r.recorder.last(); !r.recorder.over && len(e.Logs) < maxOutputLines {
			e.Logs = append(e.Logs, line)
		}
	})
}
