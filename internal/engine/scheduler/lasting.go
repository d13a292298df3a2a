package scheduler

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/inject"
)

const lastingPrefix = "to the end of a run, the controller's calls to "

// noteLasting keeps a note for each sort of call whose latest answer is a 403, or a 404 for something that it cannot do
// without. That covers the calls that no check sees, such as those for a lease or an event.
func (rc *recorder) noteLasting(call inject.Call, right trace.Right, code int, body []byte) {
	world := rc.user.world
	_, exists := world.live[trace.Key{Group: call.Group, Kind: call.Kind, Namespace: call.Namespace, Name: call.Name}]
	var answer string
	switch {
	case code < http.StatusBadRequest && len(rc.rec.Notes) > 0:
	case code == http.StatusForbidden && !bytes.Contains(body, []byte(corev1.NamespaceTerminatingCause)):
		answer = "403 Forbidden"
	case code != http.StatusNotFound || call.Verb&inject.Write == 0 || world.youngestGone["Namespace"] > 0:
		return
	case call.Subresource != "" && exists:
		answer = "404 Not Found; does the kind have that subresource?"
	case call.Subresource == "" && call.Verb&(inject.Create|inject.Apply) != 0:
		answer = "404 Not Found; do that kind and that namespace exist?"
	default:
		return
	}
	calls := lastingPrefix + right.String()
	if call.Namespace != "" {
		calls += " in the namespace " + call.Namespace
	}
	calls += " are answered with "
	rc.rec.Notes = slices.DeleteFunc(rc.rec.Notes, func(note string) bool { return strings.HasPrefix(note, calls) })
	if answer != "" {
		rc.note(calls + answer)
	}
}
