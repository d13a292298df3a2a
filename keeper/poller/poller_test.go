package poller_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/internal/testbed"
	"github.com/seatrial-dev/seatrial/keeper/poller"
)

var (
	widgetKind = sample.GroupVersion.WithKind("Widget").GroupKind()
	widgetRef  = poller.Ref{Group: widgetKind.Group, Kind: "Widget", Namespace: "default", Name: "w"}
)

// stream is a poll on a virtual clock, with a round each second.
type stream struct {
	*testbed.Bed
	options poller.Options
	events  <-chan poller.Event
	cancel  context.CancelFunc
}

func inEachMode(t *testing.T, test func(*stream)) {
	for name, mode := range map[string]func(client.Reader) poller.Snapshot{
		"direct": poller.Direct, "listed": poller.Listed,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(&stream{
					Bed: testbed.New(t, sample.NewWidget("default", "w")), options: poller.Options{Snapshot: mode},
				})
			})
		})
	}
}

func (s *stream) poller() *poller.Poller {
	p, err := poller.New(s.Client, s.options)
	s.Must(err)
	return p
}

func (s *stream) start(refs ...poller.Ref) {
	var ctx context.Context
	var err error
	ctx, s.cancel = context.WithCancel(s.Ctx)
	s.events, err = s.poller().Poll(ctx, time.Second, refs)
	s.Must(err)
}

// after returns what the stream gives in that many rounds.
func (s *stream) after(rounds int) (seen []string) {
	end := time.After(time.Duration(rounds)*time.Second - time.Second/2)
	for {
		select {
		case e, open := <-s.events:
			switch {
			case !open:
				return append(seen, "closed")
			case e.Fatal != nil:
				seen = append(seen, "fatal")
			default:
				seen = append(seen, e.Status.String())
			}
		case <-end:
			return seen
		}
	}
}

func TestEmitsFirstStatusAndChanges(t *testing.T) {
	inEachMode(t, func(s *stream) {
		w := sample.NewWidget("default", "w")
		s.start(widgetRef)
		s.Expect(s.after(3)).To(HaveExactElements("Current"))
		s.Patch(w, `{"spec":{"size":2}}`)
		s.Expect(s.after(3)).To(HaveExactElements("Current"), "a new generation")
		s.Patch(w, `{"metadata":{"labels":{"k":"v"}}}`)
		s.Expect(s.after(3)).To(BeEmpty())
		s.PatchStatus(w, `{"observedGeneration":1}`)
		s.Expect(s.after(3)).To(HaveExactElements("InProgress"))
		s.Terminate(w)
		s.Expect(s.after(3)).To(HaveExactElements("Terminating"))
		s.Patch(w, `{"metadata":{"finalizers":null}}`)
		s.Expect(s.after(3)).To(HaveExactElements("NotFound"))
	})
}

func TestTimeoutsThatAlternateWithSuccessesNeverEndTheStream(t *testing.T) {
	inEachMode(t, func(s *stream) {
		s.Faults.Add(faults.On(faults.Read, nil).Every(2).Timeout())
		s.start(widgetRef)
		s.Expect(s.after(30)).To(HaveExactElements("Current"))
	})
}

func TestOnlyFailuresBeyondTheAllowanceAreFatal(t *testing.T) {
	for failures, want := range map[int][]string{3: {"Current"}, 4: {"fatal", "closed"}} {
		reads := faults.On(faults.Read, nil).Times(failures)
		for _, rule := range []faults.Rule{
			reads.Timeout(), reads.EtcdTimeout(), reads.DeadlineExceeded(), reads.Throttled(0),
			reads.Unavailable(), reads.ConnectionReset(), reads.Latency(time.Hour),
		} {
			inEachMode(t, func(s *stream) {
				s.Faults.Add(rule)
				s.start(widgetRef)
				s.Expect(s.after(200)).To(Equal(want), "%v", rule)
			})
		}
	}
}

func TestAFailedRoundComputesNothing(t *testing.T) {
	inEachMode(t, func(s *stream) {
		cm := testbed.Create(s.Bed, testbed.ConfigMap("a"))
		failing := faults.On(faults.Read, cm).Times(2).ServerError()
		s.Faults.Add(failing)
		s.start(widgetRef, poller.Ref{Kind: "ConfigMap", Namespace: "default", Name: "a"})
		s.Expect(s.after(2)).To(BeEmpty(), "the first refresh failed")
		s.Expect(s.after(2)).To(HaveExactElements("Current", "Current"))
		s.Faults.Add(faults.On(faults.Read, cm).Times(2).ServerError())
		s.Must(s.Admin.Delete(s.Ctx, cm))
		s.Expect(s.after(2)).To(BeEmpty(), "a later refresh failed")
		s.Expect(s.after(3)).To(HaveExactElements("NotFound"))
	})
}

func TestUnreadableObjectsAndMissingKindsAreUnknownUntilTheyAppear(t *testing.T) {
	inEachMode(t, func(s *stream) {
		s.Faults.Add(faults.On(faults.Read, nil).Times(10).Forbidden())
		s.start(widgetRef, poller.Ref{Group: "later.example.com", Kind: "Widget", Namespace: "default", Name: "w"})
		s.Expect(s.after(20)).To(HaveExactElements("Unknown", "Unknown", "Current"))
		crd := sample.CRD()
		crd.Name, crd.Spec.Group = "widgets.later.example.com", "later.example.com"
		testbed.Create(s.Bed, crd)
		s.Expect(s.after(3)).To(HaveExactElements("NotFound"))
	})
}

func TestAMissingNamespaceIsFatal(t *testing.T) {
	inEachMode(t, func(s *stream) {
		s.start(widgetRef, poller.Ref{Kind: "ConfigMap", Name: "a"})
		s.Expect((<-s.events).Fatal).To(MatchError(poller.ErrBadRef))
		s.Expect(s.after(1)).To(HaveExactElements("closed"))
	})
}

func TestCancellingWithoutReadingEndsTheGoroutine(t *testing.T) {
	inEachMode(t, func(s *stream) {
		s.Faults.Add(faults.On(faults.Read, nil).Latency(time.Millisecond))
		s.start(widgetRef)
		time.Sleep(time.Minute) // the poller now waits to send
		s.cancel()
		synctest.Wait()
		s.Expect(s.events).To(BeClosed())
	})
}

func TestWait(t *testing.T) {
	inEachMode(t, func(s *stream) {
		w, refs := sample.NewWidget("default", "w"), []poller.Ref{widgetRef}
		ctx, cancel := context.WithTimeout(s.Ctx, time.Minute)
		defer cancel()
		_, err := s.poller().Wait(ctx, time.Second, poller.NotFound, refs)
		s.Expect(err).To(And(MatchError(context.DeadlineExceeded), MatchError(ContainSubstring("default/w is Current"))))

		s.PatchStatus(w,
			`{"conditions":[{"type":"Stalled","status":"True","reason":"Stuck","lastTransitionTime":"2000-01-01T00:00:00Z"}]}`)
		_, err = s.poller().Wait(s.Ctx, time.Second, poller.Current, refs)
		s.Expect(err).To(MatchError(poller.ErrFailed))

		time.AfterFunc(time.Minute, func() { s.Must(s.Admin.Delete(s.Ctx, w)) })
		s.Expect(s.poller().Wait(s.Ctx, time.Second, poller.NotFound, refs)).
			To(HaveExactElements(HaveField("Status", poller.NotFound)))
	})
}

func configMaps(b *testbed.Bed, n int) (refs []poller.Ref) {
	for i := range n {
		cm := testbed.ConfigMap(fmt.Sprint("cm-", i))
		cm.Namespace = []string{"default", testbed.Home}[i%2]
		testbed.Create(b, cm)
		refs = append(refs, poller.Ref{Kind: "ConfigMap", Namespace: cm.Namespace, Name: cm.Name})
	}
	return refs
}

func TestOnePaginatedListForEachKindAndNamespace(t *testing.T) {
	s := &stream{Bed: testbed.New(t, sample.NewWidget("default", "w"))}
	refs := append(configMaps(s.Bed, 1001), widgetRef)
	s.Expect(s.Calls(faults.Any, func() {
		s.Expect(s.poller().Once(s.Ctx, refs)).To(HaveEach(HaveField("Status", poller.Current)))
	})).To(HaveLen(4), "501 ConfigMaps in two pages, 500 in one, and the Widgets")
}

func BenchmarkRoundOf1000InTwoNamespaces(bench *testing.B) {
	s := &stream{Bed: testbed.New(bench)}
	refs, p := configMaps(s.Bed, 1000), s.poller()
	s.Measure(bench, func() { _, err := p.Once(s.Ctx, refs); s.Must(err) })
}
