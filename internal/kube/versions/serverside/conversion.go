package serverside

import (
	"errors"
	"net/http"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

// ConversionHandler returns controller-runtime's conversion webhook for the hubs and spokes of a scheme.
// From 0.23 on it also takes a registry of converters, and is given an empty one.
func ConversionHandler(scheme *runtime.Scheme) http.Handler {
	build := reflect.ValueOf(conversion.NewWebhookHandler)
	args := []reflect.Value{reflect.ValueOf(scheme), reflect.ValueOf(emptyLike(registries.GetConverterRegistry))}
	return build.Call(args[:build.Type().NumIn()])[0].Interface().(http.Handler)
}

// registries has the GetConverterRegistry of manager.Manager if there is one, and that of noRegistry otherwise.
type registries struct {
	manager.Manager
	deeperRegistry
}

type deeperRegistry struct{ noRegistry }

type noRegistry struct{}

func (noRegistry) GetConverterRegistry() emptyRegistry[struct{}] { return emptyRegistry[struct{}]{} }

type registry[Converter any] interface {
	GetConverter(schema.GroupKind) (Converter, bool)
}

// emptyLike takes a method only to infer the type of a converter.
func emptyLike[R registry[Converter], Converter any](func(registries) R) emptyRegistry[Converter] {
	return emptyRegistry[Converter]{}
}

type emptyRegistry[Converter any] struct{}

func (emptyRegistry[Converter]) GetConverter(schema.GroupKind) (none Converter, found bool) { return }

func (emptyRegistry[Converter]) RegisterConverter(schema.GroupKind, Converter) error {
	return errors.ErrUnsupported
}
