package controllers

import (
	"container/list"
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

// Options choose the controllers of a [Set].
type Options struct {
	// Workloads adds the stand-ins for the workload controllers, the scheduler
	// and the kubelet.
	Workloads bool
	// JobsSucceed makes [Succeed] the fate of the Pods that were given none.
	JobsSucceed bool
	// Beside leaves garbage collection and namespace deletion to a real
	// controller manager.
	Beside bool
	// NamespaceDelay is how long a terminating namespace is left alone. The
	// real controller waits five seconds.
	NamespaceDelay time.Duration
}

// Set is the built-in controllers of one cluster. It is safe for concurrent use.
type Set struct {
	client  client.Client
	options Options
	signal  chan struct{}

	// mu is never held during a call of the client or its mapper, because the
	// server calls Observe from inside its writes.
	mu       sync.Mutex
	queue    queue
	failures map[Task]int
	graph    ownership.Graph
	stranded map[Task]ownership.Object // dependents of kinds that are not served
	closing  map[string]*closingNamespace
	running  Task
	indexed  map[kindInNamespace]map[string]client.Object // the kinds that are woken by others
	fates    map[target]Fate
	broken   []string                // the texts that crash a Pod whose spec holds one
	evicted  map[types.UID]bool      // the Pods that the kubelet is to evict
	ended    map[types.UID]endedPods // by Job
	nodes    map[string]nodeState
	cron     cronClock
}

// New returns the controllers for the cluster behind c, whose scheme must hold
// the built-in kinds. It makes no API call.
func New(c client.Client, o Options) *Set {
	s := &Set{
		client:   client.WithFieldOwner(c, "kube-controller-manager"),
		options:  o,
		signal:   make(chan struct{}, 1),
		queue:    queue{ready: map[Task]*list.Element{}, delayed: map[Task]*entry{}},
		failures: map[Task]int{},
		stranded: map[Task]ownership.Object{},
		closing:  map[string]*closingNamespace{},
		indexed:  map[kindInNamespace]map[string]client.Object{},
		fates:    map[target]Fate{},
		evicted:  map[types.UID]bool{},
		ended:    map[types.UID]endedPods{},
		nodes:    map[string]nodeState{},
	}
	if !o.Beside {
		s.graph.Wake = s.wakeCollector
	}
	return s
}

// Observe takes note of a change. Old is nil for a new object, and updated is
// nil for a removed one. The objects are kept and must never change. Observe
// makes no API call, and may be called while a task runs.
func (s *Set) Observe(kind schema.GroupVersionKind, old, updated client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old != nil && (updated == nil || updated.GetUID() != old.GetUID()) {
		s.observe(change{kind: kind, old: old})
		old = nil
	}
	if updated != nil {
		s.observe(change{kind: kind, old: old, updated: updated})
	}
}

type change struct {
	kind         schema.GroupVersionKind
	old, updated client.Object
}

// last returns the newest state of the object, even if it was removed.
func (c change) last() ownership.Object {
	if c.updated != nil {
		return ownership.Object{Kind: c.kind, Object: c.updated}
	}
	return ownership.Object{Kind: c.kind, Object: c.old}
}

func (s *Set) observe(c change) {
	s.observeOwnership(c)
	if !s.options.Beside {
		s.observeNamespaces(c)
	}
	s.observeWorkloads(c)
}

// Pending returns the tasks that are due, oldest first.
func (s *Set) Pending() []Task {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue.promote(time.Now())
	var tasks []Task
	for el := s.queue.order.Front(); el != nil; el = el.Next() {
		tasks = append(tasks, el.Value.(*entry).task)
	}
	return tasks
}

// NextDue returns when the earliest delayed task falls due.
func (s *Set) NextDue() (time.Time, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.nextDue()
}

// Run takes one small step of a pending task, such as deleting one dependent.
// A task that fails falls due again after a delay that doubles each time.
func (s *Set) Run(ctx context.Context, task Task) error { return s.run(quiet(ctx), task) }

// quiet keeps the server's warnings from the user, for whom they are not meant.
func quiet(ctx context.Context) context.Context { return logr.NewContext(ctx, logr.Discard()) }

func (s *Set) run(ctx context.Context, task Task) error {
	s.mu.Lock()
	w, ok := s.queue.take(task)
	if ok {
		s.running = task
	}
	s.mu.Unlock()
	if !ok {
		return nil
	}
	err := w(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = Task{}
	if err == nil {
		delete(s.failures, task)
		return nil
	}
	const firstDelay, doublings = 5 * time.Millisecond, 16
	s.enqueueAt(task, w, time.Now().Add(firstDelay<<min(s.failures[task], doublings)))
	s.failures[task]++
	return fmt.Errorf("%s: %s: %w", task.Controller, task.Key, err)
}

// Drain runs tasks until none is due or ctx ends. Those that fail are left
// delayed.
func (s *Set) Drain(ctx context.Context) {
	for ctx := quiet(ctx); ctx.Err() == nil; {
		s.mu.Lock()
		s.queue.promote(time.Now())
		front := s.queue.order.Front()
		s.mu.Unlock()
		if front == nil {
			return
		}
		_ = s.run(ctx, front.Value.(*entry).task) // It has arranged the retry.
	}
}

// Serve runs tasks as they fall due, until ctx ends. CronJobs keep their
// schedules all that time.
func (s *Set) Serve(ctx context.Context) {
	s.mu.Lock()
	s.setCronClock(cronClock{from: time.Now(), until: time.Now().Add(math.MaxInt64)})
	s.mu.Unlock()
	for ctx.Err() == nil {
		s.Drain(ctx)
		var alarm <-chan time.Time
		if due, ok := s.NextDue(); ok {
			alarm = time.After(time.Until(due))
		}
		select {
		case <-ctx.Done():
		case <-s.signal:
		case <-alarm:
		}
	}
}

// enqueue makes a task pending. The caller holds s.mu.
func (s *Set) enqueue(task Task, w work) {
	s.queue.add(task, w)
	s.notify()
}

// enqueueAt makes a task pending at a later time. The caller holds s.mu.
func (s *Set) enqueueAt(task Task, w work, due time.Time) {
	s.queue.addAt(task, w, due)
	s.notify()
}

func (s *Set) notify() {
	select {
	case s.signal <- struct{}{}:
	default:
	}
}

// taskFor names a task. Only the group of a custom kind can tell two kinds of
// one name apart, so the others are left out.
func taskFor(controller string, kind schema.GroupVersionKind, namespace, name string) Task {
	key := kind.Kind
	if strings.Contains(kind.Group, ".") {
		key += "." + kind.Group
	}
	if namespace != "" {
		name = namespace + "/" + name
	}
	return Task{Controller: controller, Key: key + " " + name}
}
