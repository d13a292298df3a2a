package apiserver_test

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
)

func TestLeavingASelectorSendsTheOldObjectAsDeleted(t *testing.T) {
	eachDoor(t, apiserver.Options{}, func(t *testing.T, g *WithT, _ *apiserver.Server, c client.WithWatch) {
		m := configMap("a")
		g.Expect(c.Create(t.Context(), m)).To(Succeed())
		w, err := c.Watch(t.Context(), &corev1.ConfigMapList{}, client.MatchingLabels{"in": "yes"})
		g.Expect(err).NotTo(HaveOccurred())
		defer w.Stop()
		for _, step := range []struct {
			label string
			want  watch.EventType
		}{{"yes", watch.Added}, {"no", watch.Deleted}} {
			m.Labels = map[string]string{"in": step.label}
			g.Expect(c.Update(t.Context(), m)).To(Succeed())
			g.Expect(<-w.ResultChan()).To(And(
				HaveField("Type", step.want), HaveField("Object.Labels", HaveKeyWithValue("in", "yes")),
				HaveField("Object.ResourceVersion", m.ResourceVersion)))
		}
	})
}

func TestAWatcherThatStopsReadingFallsOffTheLog(t *testing.T) {
	g, s, ctx := NewWithT(t), newServer(t, apiserver.Options{}), t.Context()
	c, m := s.Client(), configMap("a")
	m.BinaryData = map[string][]byte{"bulk": make([]byte, 1000_000)}
	g.Expect(c.Create(ctx, m)).To(Succeed())
	first := &metav1.ListOptions{
		ResourceVersion: m.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact,
	}
	stalled, err := c.Watch(ctx, &corev1.ConfigMapList{})
	g.Expect(err).NotTo(HaveOccurred())
	defer stalled.Stop()
	for i := range 80 { // more than the log's 64 MiB
		m.Labels = map[string]string{"round": strconv.Itoa(i)}
		g.Expect(c.Update(ctx, m)).To(Succeed())
	}
	var events []watch.Event
	for e := range stalled.ResultChan() {
		events = append(events, e)
	}
	g.Expect(events).To(HaveExactElements(HaveField("Type", watch.Added), HaveField("Object.Code", int32(410))))
	g.Expect(c.List(ctx, &corev1.ConfigMapList{}, &client.ListOptions{Raw: first})).
		To(MatchError(apierrors.IsResourceExpired, "expired"))
}

func TestBookmarksAndTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, s, started := NewWithT(t), newServer(t, apiserver.Options{}), time.Now()
		w, err := s.Client().Watch(t.Context(), &corev1.SecretList{},
			&client.ListOptions{Raw: &metav1.ListOptions{AllowWatchBookmarks: true, TimeoutSeconds: new(int64(90))}})
		g.Expect(err).NotTo(HaveOccurred())
		m := configMap("unrelated")
		g.Expect(s.Client().Create(t.Context(), m)).To(Succeed())
		g.Expect(<-w.ResultChan()).
			To(And(HaveField("Type", watch.Bookmark), HaveField("Object.ResourceVersion", m.ResourceVersion)))
		g.Expect(<-w.ResultChan()).To(BeZero())
		g.Expect(time.Since(started)).To(Equal(90 * time.Second))
	})
}

func TestAGateSeesAStreamingListFromThePastAndEndsIt(t *testing.T) {
	for _, end := range []error{io.EOF, apierrors.NewResourceExpired("gone")} {
		eachDoor(t, apiserver.Options{}, func(t *testing.T, g *WithT, s *apiserver.Server, c client.WithWatch) {
			g.Expect(c.Create(t.Context(), configMap("a"))).To(Succeed())
			past := s.Version()
			g.Expect(c.Delete(t.Context(), configMap("a"))).To(Succeed())
			var gated []string
			ctx := apiserver.WithWatchGate(apiserver.WithView(t.Context(), past), func(e apiserver.WatchEvent) error {
				if gated = append(gated, fmt.Sprint(e.Type, " ", e.Version-past, " ", e.Initial)); e.Initial {
					return nil
				}
				return end
			})
			w, err := c.Watch(ctx, &corev1.ConfigMapList{}, &client.ListOptions{Raw: &metav1.ListOptions{
				SendInitialEvents: new(true), AllowWatchBookmarks: true,
				ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
			}})
			g.Expect(err).NotTo(HaveOccurred())
			var sent []watch.EventType
			for e := range w.ResultChan() {
				sent = append(sent, e.Type)
			}
			want := []watch.EventType{watch.Added, watch.Bookmark}
			if !errors.Is(end, io.EOF) {
				want = append(want, watch.Error)
			}
			g.Expect(sent).To(Equal(want))
			g.Expect(gated).To(Equal([]string{"ADDED 0 true", "BOOKMARK 0 true", "DELETED 1 false"}))
		})
	}
}
