//go:build real

package differential

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

var listLax = flag.Bool("lax", false, "list the complaints that only the real server makes")

// dropped matches the fields that the real server knows but drops, because
// their feature gate is off. Ours keeps them.
var dropped = regexp.MustCompile(
	`"(configSource|extendedResourceName|hostnameOverride|nodeAllocatableUpdatePeriodSeconds|preferredHolder|restartPolicyRules|stopSignal|tolerance)"|` +
		`device.*"(tolerations|capacity)"|lease/.*"strategy"|sts/.*"maxUnavailable"|"image":\{|"name":"c","restartPolicy"|"dataSourceRef":\{"namespace"`)

// probes are what is tried for the types that are not taken apart.
var probes = map[string][]any{
	"string": {"word", "Not valid!"}, "bool": {true}, "int32": {-1, 0, 2}, "int64": {-1, 0, 2},
	"Quantity": {"-1", "2"}, "IntOrString": {-1, "word", 2}, "Time": {},
	"MicroTime": {}, "Duration": {}, "RawExtension": {}, "ObjectMeta": {},
}

// variants returns copies of a value in each of which one field is set.
func variants(of reflect.Type, base any, skip []string) (all []any) {
	if slices.Contains(skip, of.Name()) {
		return nil
	}
	if values, ok := probes[of.Name()]; ok {
		return values
	}
	object, _ := base.(map[string]any)
	with := func(key string, values []any) {
		for _, value := range values {
			changed := map[string]any{}
			maps.Copy(changed, object)
			changed[key] = value
			all = append(all, changed)
		}
	}
	switch of.Kind() {
	case reflect.Pointer:
		return variants(of.Elem(), base, skip)
	case reflect.Slice:
		var first any
		if list, _ := base.([]any); len(list) > 0 {
			first = list[0]
		}
		for _, value := range variants(of.Elem(), first, skip) {
			all = append(all, []any{value})
		}
	case reflect.Map:
		with("cpu", variants(of.Elem(), nil, skip))
	case reflect.Struct:
		for field := range of.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case field.Name == "TypeMeta", name == "status":
			case name == "":
				all = append(all, variants(field.Type, base, skip)...)
			default:
				with(name, variants(field.Type, object[name], skip))
			}
		}
	default:
		return probes[of.Kind().String()]
	}
	return all
}

// playApart is like play, but no answer depends on an earlier one.
func playApart(config *rest.Config, namespace string, requests []string) (answers []string) {
	s := newSession(config, namespace)
	for _, request := range requests {
		s.scrubber = newScrubber(namespace)
		answers = append(answers, s.step(request))
	}
	return answers
}

// TestEveryField sets each field of each kind in turn, on a new object and on a
// stored one. Whatever the real server accepts, ours must accept with the same
// result. Ours may be more lenient, and the test counts how often it is.
func TestEveryField(t *testing.T) {
	plane := realPlane(t, false)
	for _, alias := range slices.Sorted(maps.Keys(resources())) {
		r := resources()[alias]
		blank, err := scheme.Scheme.New(schema.FromAPIVersionAndKind(r.APIVersion, r.Kind))
		if err != nil || alias == "crd" {
			continue // Custom resources and their definitions are validated by Kubernetes' own code.
		}
		if alias == "attributes" {
			continue // See testdata/known.txt.
		}
		t.Run(alias, func(t *testing.T) {
			skip := []string{"PodSpec"}
			if alias == "pod" {
				skip = []string{"EphemeralContainer"}
			}
			requests := []string{fmt.Sprintf("quietly create %s/$ns", alias)}
			for _, variant := range variants(reflect.TypeOf(blank), decode(r.Object).Object, skip) {
				body := must(json.Marshal(variant))
				requests = append(requests, fmt.Sprintf("create %s/$ns-b?dryRun=All %s", alias, body))
				if alias != "pod" {
					requests = append(requests, fmt.Sprintf("merge %s/$ns?dryRun=All %s", alias, body))
				}
			}
			t.Parallel()
			cluster := newCluster(false)
			defer cluster.Close()
			genuine, here := playApart(plane.Config, newNamespace(),
				requests), playApart(cluster.Config(), "case-0000", requests)
			refused, lax := 0, 0
			for i, request := range requests {
				want, _, _ := strings.Cut(genuine[i], " warnings: ")
				got, _, _ := strings.Cut(here[i], " warnings: ")
				switch {
				case strings.Contains(genuine[i], "unknown field"), dropped.MatchString(request): // It is newer than the real server.
				case want[0] == '2' && want != got:
					t.Error(mismatch([]string{request}, []string{want}, []string{got}))
				case want[0] != '2':
					if refused++; got[0] == '2' {
						lax++
						if *listLax {
							t.Log("lax:", request[:6], want)
						}
					}
				}
			}
			t.Logf("%d requests; of the %d that the real server refuses, %d are accepted", len(requests), refused, lax)
		})
	}
}
