package poller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/transient"
)

var (
	// ErrBadRef reports a Ref without a kind, a name or a namespace that it needs.
	ErrBadRef = errors.New("incomplete reference")
	// ErrFailed reports that an object that Wait was waiting for has failed.
	ErrFailed = errors.New("an object has failed")
)

// Options configure a [Poller]. The zero value works.
type Options struct {
	// Reader reads the objects. The default is the client: a manager's client
	// does not cache unstructured objects.
	Reader client.Reader
	// Snapshot starts each round: Listed (the default), Direct or your own.
	Snapshot func(client.Reader) Snapshot
	// Overrides compute a kind's status and message in place of kstatus.
	Overrides  map[schema.GroupKind]func(*unstructured.Unstructured) (Status, string, error)
	Conditions []Condition
	// Strict makes a running Job InProgress and a failed Pod Failed. kstatus
	// calls both Current.
	Strict bool
	// Allowance is how many rounds in a row may fail transiently (3). A negative
	// number allows none.
	Allowance int
	// Timeout limits each request (30 seconds).
	Timeout time.Duration
}

// Poller computes the readiness of objects. It is safe for concurrent use.
type Poller struct {
	mapper  meta.RESTMapper
	options Options
}

// Event is a change to an object's report, or the fatal error that ends a stream.
type Event struct {
	Report
	Fatal error
}

// New returns a poller, or an error if a condition is malformed.
func New(c client.Client, o Options) (*Poller, error) {
	if c == nil {
		return nil, errors.New("poll: the client is nil")
	}
	for _, condition := range o.Conditions {
		if condition.Kind.Kind == "" {
			return nil, fmt.Errorf("poll: condition %q has no kind", condition.Path)
		}
		if _, err := condition.compile(); err != nil {
			return nil, fmt.Errorf("poll: condition %q: %w", condition.Path, err)
		}
	}
	if o.Snapshot == nil {
		o.Snapshot = Listed
	}
	o.Allowance = cmp.Or(o.Allowance, 3)
	o.Reader = bounded{object.Uncached(c, o.Reader), cmp.Or(max(o.Timeout, 0), 30*time.Second)}
	return &Poller{mapper: object.Mapper(c), options: o}, nil
}

// Once makes one round and returns a report for each of refs, in order. It
// returns an error, and no reports, if a read fails transiently.
func (p *Poller) Once(ctx context.Context, refs []Ref) ([]Report, error) {
	r := round{p, p.options.Snapshot(p.options.Reader), map[schema.GroupKind]mapping{}}
	reports := make([]Report, len(refs))
	for i, ref := range refs {
		err := ctx.Err()
		if err == nil {
			reports[i], err = r.read(ctx, ref)
		}
		if err != nil {
			return nil, fmt.Errorf("poll %s: %w", ref, err)
		}
	}
	return reports, nil
}

// Poll makes a round at once and another each interval after the last. It emits
// each object's first report, and then any whose status, message, generation,
// error or children changed. The stream closes when ctx ends, or after one
// event with a fatal error. Cancel ctx to stop; the stream need not be drained.
func (p *Poller) Poll(ctx context.Context, interval time.Duration, refs []Ref) (<-chan Event, error) {
	if err := checkInterval(interval); err != nil {
		return nil, err
	}
	refs = slices.Clone(refs)
	events := make(chan Event)
	send := func(e Event) {
		select {
		case events <- e:
		case <-ctx.Done():
		}
	}
	go func() {
		defer close(events)
		last := map[Ref]Report{}
		err := p.rounds(ctx, interval, refs, func(reports []Report) bool {
			for _, report := range reports {
				if !report.same(last[report.Ref]) {
					last[report.Ref] = report
					send(Event{Report: report})
				}
			}
			return true
		})
		if ctx.Err() == nil {
			send(Event{Fatal: err})
		}
	}()
	return events, nil
}

// Wait polls until every object has the desired status, and returns the last
// reports. It gives up when ctx ends, on a fatal error, or with ErrFailed when
// it waits for Current and an object fails. The error lists the objects that
// fell short.
func (p *Poller) Wait(ctx context.Context, interval time.Duration, desired Status, refs []Ref) ([]Report, error) {
	if err := checkInterval(interval); err != nil {
		return nil, err
	}
	var last []Report
	var failed bool
	short := func(r Report) bool { return r.Status != desired }
	err := p.rounds(ctx, interval, refs, func(reports []Report) bool {
		last, failed = reports, desired == Current && Aggregate(reports, desired) == Failed
		return !failed && slices.ContainsFunc(reports, short)
	})
	if failed {
		err = ErrFailed
	}
	errs := []error{err}
	for _, report := range last {
		if short(report) {
			errs = append(errs, errors.New(report.String()))
		}
	}
	return last, errors.Join(errs...)
}

// rounds hands each complete round to more, until that returns false.
func (p *Poller) rounds(ctx context.Context, interval time.Duration, refs []Ref, more func([]Report) bool) error {
	for failures := 0; ; {
		reports, err := p.Once(ctx, refs)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			failures = 0
			if !more(reports) {
				return nil
			}
		case !passes(err):
			return err
		default:
			if failures++; failures > p.options.Allowance {
				return fmt.Errorf("%d rounds failed in a row: %w", failures, err)
			}
			log.FromContext(ctx).Info("Skipping a round of polling", "failures", failures, "reason", err.Error())
		}
		if err := transient.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}

func checkInterval(interval time.Duration) error {
	if interval <= 0 {
		return fmt.Errorf("poll: the interval must be positive, not %s", interval)
	}
	return nil
}
