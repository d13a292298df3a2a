package versions

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// EventRecorder returns c.GetEventRecorder(name), which records in the group events.k8s.io.
// Controller-runtime 0.22 has no such method, and there the events go to the core group,
// without their action and related object.
func EventRecorder(c cluster.Cluster, name string) events.EventRecorder {
	return recorders{c, deeperRecorders{coreRecorders{c}}}.GetEventRecorder(name)
}

// recorders has the GetEventRecorder of cluster.Cluster if there is one, and that of coreRecorders otherwise.
type recorders struct {
	cluster.Cluster
	deeperRecorders
}

type deeperRecorders struct{ coreRecorders }

type coreRecorders struct{ cluster cluster.Cluster }

func (r coreRecorders) GetEventRecorder(name string) coreRecorder {
	return coreRecorder{r.cluster.GetEventRecorderFor(name)} //nolint:staticcheck,nolintlint // deprecated from 0.23 on
}

type coreRecorder struct{ core record.EventRecorder }

func (r coreRecorder) Eventf(regarding, _ runtime.Object, eventType, reason, _, note string, args ...any) {
	r.core.Eventf(regarding, eventType, reason, note, args...)
}
