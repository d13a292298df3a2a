package apiserver_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
)

func doors(g *WithT, s *apiserver.Server) []client.WithWatch {
	overHTTP, err := client.NewWithWatch(s.Config(), client.Options{Mapper: s.RESTMapper()})
	g.Expect(err).NotTo(HaveOccurred())
	return []client.WithWatch{s.Client(), overHTTP}
}

func TestManyWritersLoseNothingWhileWatchersComeAndGo(t *testing.T) {
	const writers, rounds, watchers = 64, 5, 8
	g, s := NewWithT(t), newServer(t, apiserver.Options{})
	clients, counter := doors(g, s), configMap("counter")
	g.Expect(s.Client().Create(t.Context(), counter)).To(Succeed())
	first, last := s.Version(), s.Version()+2*writers*rounds
	group, ctx := errgroup.WithContext(t.Context())
	for i := range writers {
		group.Go(func() error {
			for round := range rounds {
				if err := increment(ctx, clients[i%2]); err != nil {
					return err
				}
				patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data":{"writer-%d":"%d"}}`, i, round))
				if err := clients[i%2].Patch(ctx, configMap("counter"), patch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for i := range watchers {
		group.Go(func() error {
			for seen := first; seen < last; { // every write is to the counter, so versions must arrive one by one
				w, err := clients[i%2].Watch(ctx, &corev1.ConfigMapList{},
					&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: fmt.Sprint(seen)}})
				if err != nil {
					return err
				}
				for range min(last-seen, uint64(7+i)) {
					seen++
					if m, ok := (<-w.ResultChan()).Object.(*corev1.ConfigMap); !ok ||
						m.ResourceVersion != fmt.Sprint(seen) {
						return fmt.Errorf("watcher %d wanted version %d and got %v", i, seen, m)
					}
				}
				w.Stop()
			}
			return nil
		})
	}
	g.Expect(group.Wait()).To(Succeed())
	g.Expect(s.Client().Get(t.Context(), client.ObjectKeyFromObject(counter), counter)).To(Succeed())
	g.Expect(counter.Data).To(And(HaveLen(writers+1), HaveKeyWithValue("count", strconv.Itoa(writers*rounds))))
}

func increment(ctx context.Context, c client.Client) error {
	for m := configMap("counter"); ; {
		if err := c.Get(ctx, client.ObjectKeyFromObject(m), m); err != nil {
			return err
		}
		count, _ := strconv.Atoi(m.Data["count"])
		if m.Data == nil {
			m.Data = map[string]string{}
		}
		m.Data["count"] = strconv.Itoa(count + 1)
		if err := c.Update(ctx, m); !apierrors.IsConflict(err) {
			return err
		}
	}
}

// A cell is the state of one object. The zero cell is an absent one.
type cell struct{ value, version string }

type call struct {
	verb string
	sent cell // the version is a precondition
}

type outcome struct {
	cell
	reason metav1.StatusReason
}

var register = porcupine.Model{
	Init: func() any { return cell{} },
	Step: func(current, input, output any) (bool, any) {
		state, in, out := current.(cell), input.(call), output.(outcome)
		switch absent := state == (cell{}); {
		case in.verb == "create" && !absent:
			return out.reason == metav1.StatusReasonAlreadyExists, state
		case in.verb != "create" && absent:
			return out.reason == metav1.StatusReasonNotFound, state
		case in.verb == "update" && in.sent.version != "" && in.sent.version != state.version:
			return out.reason == metav1.StatusReasonConflict, state
		case in.verb == "get":
			return out == outcome{cell: state}, state
		case in.verb == "delete":
			return out.reason == "", cell{}
		}
		return out.reason == "" && out.value == in.sent.value && out.version != state.version, out.cell
	},
}

func TestCallsAreLinearizable(t *testing.T) {
	const callers, calls, objects = 64, 30, 16
	g, s := NewWithT(t), newServer(t, apiserver.Options{})
	clients, histories := doors(g, s), make([][]porcupine.Operation, callers)
	var clock atomic.Int64
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			c, ctx, known := clients[i/objects%2], t.Context(), ""
			for n := range calls {
				in := call{
					verb: []string{"create", "get", "update", "update", "get", "update", "delete"}[(n+i/objects)%7],
					sent: cell{value: fmt.Sprint(i, "-", n)},
				}
				m := configMap(fmt.Sprint("cell-", i%objects))
				m.Data = map[string]string{"value": in.sent.value}
				started := clock.Add(1)
				var err error
				switch in.verb {
				case "create":
					err = c.Create(ctx, m)
				case "get":
					err = c.Get(ctx, client.ObjectKeyFromObject(m), m)
				case "update":
					in.sent.version, m.ResourceVersion = known, known
					err = c.Update(ctx, m)
				case "delete":
					err = c.Delete(ctx, m)
				}
				out := outcome{cell{m.Data["value"], m.ResourceVersion}, apierrors.ReasonForError(err)}
				histories[i], known = append(histories[i],
					porcupine.Operation{
						ClientId: i, Input: in, Call: started, Output: out, Return: clock.Add(1),
					}), m.ResourceVersion
			}
		})
	}
	running.Wait()
	for object := range objects {
		var history []porcupine.Operation
		for i := object; i < callers; i += objects {
			history = append(history, histories[i]...)
		}
		g.Expect(porcupine.CheckOperations(register, history)).To(BeTrue(), "%v", history)
		history[1].Output = outcome{cell: cell{"never", "written"}}
		g.Expect(porcupine.CheckOperations(register, history)).To(BeFalse(), "a falsified history")
	}
}

func TestConcurrentServicesNeverShareAnAddress(t *testing.T) {
	g, c := NewWithT(t), newServer(t, apiserver.Options{}).Client()
	create := func(name string) error {
		return c.Create(t.Context(), &corev1.Service{
			ObjectMeta: configMap(name).ObjectMeta,
			Spec:       corev1.ServiceSpec{ClusterIP: "10.0.0.9", Ports: []corev1.ServicePort{{Port: 80}}},
		})
	}
	g.Expect(create("Invalid")).To(MatchError(apierrors.IsInvalid, "invalid"), "a refused Service must hold nothing")
	var winners atomic.Int32
	var running sync.WaitGroup
	for i := range 16 {
		running.Go(func() {
			if create(fmt.Sprint("s", i)) == nil {
				winners.Add(1)
			}
		})
	}
	running.Wait()
	g.Expect(winners.Load()).To(BeEquivalentTo(1))
	g.Expect(c.DeleteAllOf(t.Context(), &corev1.Service{}, client.InNamespace("default"))).To(Succeed())
	g.Expect(create("later")).To(Succeed())
}

func TestConcurrentCreationsNeverExceedAQuota(t *testing.T) {
	g, c := NewWithT(t), newServer(t, apiserver.Options{}).Client()
	g.Expect(c.Create(t.Context(),
		object(
			`{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: default, name: q}, spec: {hard: {configmaps: 3}}}`))).To(Succeed())
	var running sync.WaitGroup
	for i := range 32 {
		running.Go(func() { _ = c.Create(t.Context(), configMap(fmt.Sprint("m", i))) })
	}
	running.Wait()
	var list corev1.ConfigMapList
	g.Expect(c.List(t.Context(), &list)).To(Succeed())
	g.Expect(list.Items).To(HaveLen(3))
	g.Expect(c.Delete(t.Context(), &list.Items[0])).To(Succeed())
	g.Expect(c.Create(t.Context(), configMap("later"))).To(Succeed())
}
