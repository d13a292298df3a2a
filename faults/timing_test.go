package faults_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/seatrial-dev/seatrial/faults"
)

// patience bounds a wait for something that is sure to happen.
const patience = time.Minute

type verbLog struct {
	mu    sync.Mutex
	verbs []string
}

func (l *verbLog) add(_ context.Context, r faults.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.verbs = append(l.verbs, r.Verb.String())
}

func (l *verbLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.verbs, " ")
}

func TestHooksSurroundTheCall(t *testing.T) {
	onEveryAdapter(t, func(x trial) {
		found := make(chan bool, 2)
		look := func(_ context.Context, r faults.Request) { found <- errorOf(x.get(r.Object.GetName())) == nil }
		x.in.Add(faults.On(faults.Create, nil).After(look), faults.On(faults.Create, nil).Before(look))
		x.must(x.create(newQuota("a")))
		x.Expect([]bool{<-found, <-found}).To(Equal([]bool{false, true}))
	})
}

func TestHoldStopsOneCallAndNoOther(t *testing.T) {
	onEveryAdapter(t, func(x trial) {
		gate := faults.NewGate()
		x.in.Add(faults.On(faults.Create, nil).Times(1).Hold(gate))
		held := make(chan error)
		go func() { held <- errorOf(x.create(newQuota("a"))) }()
		<-gate.Reached()
		x.must(x.create(newQuota("a")))
		gate.Release()
		x.Expect(<-held).To(MatchError(apierrors.IsAlreadyExists, "IsAlreadyExists"))
	})
}

// drain reads a watch until it ends or has given n events.
func drain(w watch.Interface, n int) (seen []string) {
	for event := range w.ResultChan() {
		if q, ok := event.Object.(*quota); ok {
			seen = append(seen, q.Name)
		} else if err := apierrors.FromObject(event.Object); event.Type == watch.Error &&
			apierrors.IsResourceExpired(err) {
			seen = append(seen, "410")
		}
		if len(seen) == n {
			break
		}
	}
	return seen
}

func TestWatchFaultsReachAWatchThatIsAlreadyOpen(t *testing.T) {
	events := faults.On(faults.Watch, &quota{})
	for name, c := range map[string]struct {
		rule faults.Rule
		want []string
	}{
		"close":  {events.Nth(2).CloseWatch(), []string{"a"}},
		"expire": {events.Name("b").ExpireWatch(), []string{"a", "410"}},
		"lag":    {events.Times(1).WatchLag(20 * time.Millisecond), []string{"a", "b", "c"}},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryAdapter(t, func(x trial) {
				w, err := x.Watch(x.ctx, metav1.ListOptions{})
				x.Expect(err).NotTo(HaveOccurred())
				defer w.Stop()
				x.in.Add(c.rule)
				for _, name := range []string{"a", "b", "c"} {
					x.must(x.create(newQuota(name)))
				}
				x.Expect(drain(w, 3)).To(Equal(c.want))
				x.Expect(x.in.Injections()).To(HaveLen(1))
			})
		})
	}
}
