//go:build real

package differential

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// TestMain makes the random cases few and repeatable, unless flags say otherwise.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.checks": "25", "rapid.seed": "1", "rapid.nofailfile": "true"} {
		check(flag.Set(name, value))
	}
	os.Exit(m.Run())
}

// edits are changes to each resource, most of them valid, that are meant to
// get in each other's way.
var edits = map[string][]string{
	"cm":     {"data: {k: v}", "data: {k: w, l: v}", "data: {k: null}", "immutable: true", "binaryData: {k: dg==}"},
	"secret": {"stringData: {k: v}", "data: {k: dw==}", "data: null", "immutable: true", "type: example.com/t"},
	"gadget": {
		"spec: {size: 2}", "spec: {size: 3, color: green}", "spec: {size: 1, tags: [a]}",
		"spec: {size: 1, parts: [{name: p}]}", "spec: {size: -1}", "status: {phase: up}", "status: {size: 1}",
	},
	"blob": {"spec: {a: 1}", "spec: {a: {b: [1]}}", "spec: null", "status: {s: 1}"},
	"deploy": {
		"spec: {replicas: 2}", "spec: {paused: true}", "spec: {template: {spec: {hostname: h}}}",
		"spec: {strategy: {type: Recreate}}", "status: {replicas: 1}",
	},
	"svc": {
		"spec: {type: NodePort}", "spec: {type: ClusterIP}", "spec: {type: LoadBalancer}", "spec: {clusterIP: None}",
		"spec: {ports: [{port: 81}]}", "spec: {selector: {k: v}}", "spec: {externalTrafficPolicy: Local}",
	},
	"pod": {
		"spec: {nodeName: one}", "spec: {activeDeadlineSeconds: 9}", "spec: {containers: [{name: c, image: other}]}",
		"status: {phase: Running}", "status: {phase: Failed}",
	},
	"lease": {"spec: {holderIdentity: me}", "spec: {leaseTransitions: 1}", "spec: null"},
}

var metadataEdits = []string{
	"", "", "", "labels: {l: x}", "labels: {l: z}", "annotations: {a: v}",
	"finalizers: [example.com/f]", "finalizers: [example.com/f, example.com/g]",
	"finalizers: null", `resourceVersion: "$rv(NAME)"`, `resourceVersion: "$rv1(NAME)"`,
}

func randomRequest(resource string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
		name := pick("a", "a", "a", "b")
		verb := pick("create", "put", "merge", "apply", "delete", "create", "replace", "strategic", "get", "list")
		target := resource + "/" + name
		switch verb {
		case "list":
			return "get " + resource + pick("", "?labelSelector=l%3Dx", "?limit=1", "?fieldSelector=metadata.name%3Da")
		case "get":
			return "get " + target
		case "delete":
			options := pick("", "{dryRun: [All]}", "{gracePeriodSeconds: 0}",
				`{preconditions: {resourceVersion: "$rv1(NAME)"}}`)
			return "~delete " + pick(target, target, target, resource) + " " + strings.ReplaceAll(options, "NAME", name)
		}
		edit := pick(edits[resource]...)
		if strings.HasPrefix(edit, "status") && verb != "create" && resource != "blob" {
			target += pick("/status", "/status", "")
		}
		query := "?fieldManager=" + pick("one", "two")
		if verb == "apply" {
			query += pick("", "&force=true")
		}
		metadata := strings.ReplaceAll(pick(metadataEdits...), "NAME", name)
		// A real dry run echoes the resourceVersion that a new object was sent
		// with, and gives every Service the same placeholder address.
		if resource != "svc" && !strings.HasPrefix(metadata, "resourceVersion") {
			query += pick("", "", "", "", "&dryRun=All")
		}
		return fmt.Sprintf("~%s %s%s {metadata: {%s}, %s}", verb, target, query, metadata, edit)
	})
}

func TestRandomRequests(t *testing.T) {
	plane := realPlane(t, false)
	for _, resource := range slices.Sorted(maps.Keys(edits)) {
		t.Run(resource, func(t *testing.T) {
			rapid.Check(t, func(rt *rapid.T) {
				requests := append([]string{"create " + resource + "/a?fieldManager=one"},
					rapid.SliceOfN(randomRequest(resource), 8, 20).Draw(rt, "requests")...)

				here := simulate(t, false, "case-0000", requests)
				there := inOneSecond(rt, func() []string { return play(plane.Config, newNamespace(), requests, func() {}) })
				if difference := mismatch(requests, there, here); difference != "" {
					rt.Fatalf("%s\nin the case\n%s", difference, strings.Join(requests, "\n"))
				}
			})
		})
	}
}

// inOneSecond returns the answers of a play during which the clock showed one second, as the virtual clock does.
// Managed fields hold times, so a write that changes nothing else is stored all the same in a later second.
func inOneSecond(t *rapid.T, play func() []string) []string {
	for range 30 {
		began := time.Now()
		if answers := play(); time.Now().Unix() == began.Unix() {
			return answers
		}
	}
	t.Fatal("the real control plane is too slow to answer a case within one second")
	return nil
}
