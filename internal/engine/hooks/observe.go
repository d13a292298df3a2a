package hooks

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
)

// ErrUnobserved says that the end of a reconcile was missed.
var ErrUnobserved = fmt.Errorf("%w: Seatrial does not see the reconciles of a controller with its own request type end",
	errChanged)

// An Ending is told how a reconcile ended, on the goroutine that ran it.
type Ending func(requeue time.Duration, err error)

// Observe calls begin on a worker's goroutine just before each reconcile, whatever the type of its request.
// The reconciler of such a controller cannot be wrapped. But the worker asks for a logger first, and logs
// how the reconcile ended.
func (c *Controller) Observe(begin func(types.NamespacedName) Ending) {
	original := reflect.ValueOf(c.newLogger.Interface())
	c.newLogger.Set(reflect.MakeFunc(c.newLogger.Type(), func(args []reflect.Value) []reflect.Value {
		results := original.Call(args)
		if request := args[0]; !request.IsNil() {
			log := results[0].Interface().(logr.Logger)
			results[0] = reflect.ValueOf(logr.New(endingSink{log, begin(nameIn(request.Elem()))}))
		}
		return results
	}))
}

// nameIn returns the name of the object that a request is for, or else the request as text.
func nameIn(request reflect.Value) types.NamespacedName {
	if request.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(request.Type()) {
			if value, err := request.FieldByIndexErr(field.Index); err == nil && field.IsExported() &&
				field.Type == reflect.TypeFor[types.NamespacedName]() {
				return value.Interface().(types.NamespacedName)
			}
		}
	}
	return types.NamespacedName{Name: fmt.Sprint(request.Interface())}
}

// endingLevel is the verbosity at which a worker logs a reconcile that succeeded.
const endingLevel = 5

type endingSink struct {
	next logr.Logger
	end  Ending
}

func (endingSink) Init(logr.RuntimeInfo)    {}
func (s endingSink) Enabled(level int) bool { return level == endingLevel || s.next.V(level).Enabled() }

func (s endingSink) Info(level int, message string, details ...any) {
	if level == endingLevel && (message == "Reconcile successful" || strings.HasPrefix(message, "Reconcile done")) {
		_, after, _ := strings.Cut(message, "requeueing after ")
		requeue, _ := time.ParseDuration(after) // it is 0 if there is no timer
		s.end(requeue, nil)
	}
	s.next.V(level).Info(message, details...)
}

func (s endingSink) Error(err error, message string, details ...any) {
	if message == "Reconciler error" {
		s.end(0, err)
	}
	s.next.Error(err, message, details...)
}

func (s endingSink) WithValues(details ...any) logr.LogSink {
	return endingSink{s.next.WithValues(details...), s.end}
}
func (s endingSink) WithName(name string) logr.LogSink {
	return endingSink{s.next.WithName(name), s.end}
}
