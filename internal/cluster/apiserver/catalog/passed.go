package catalog

import (
	"hash/maphash"
	"math"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"

	"github.com/seatrial-dev/seatrial/internal/cluster/values"
)

// maxPassed bounds the memory that one schema takes.
const maxPassed = 1 << 14

// passedWrites remembers the writes that a schema's CEL rules have let through. The rules are slow, depend on
// nothing but the two objects, and see the same writes in run after run of a search.
type passedWrites struct {
	mu     sync.Mutex
	writes map[write]bool
}

// A write holds the hashes of what rules can see of the new and the old object.
type write struct {
	obj, old uint64
	// sameMetadata matters because an object that has not changed at all is forgiven.
	sameMetadata bool
}

// underRules returns the fields of an object that have rules, or all of them if the object itself has one.
func underRules(rules *cel.Validator, obj map[string]any) map[string]any {
	if len(rules.Schema.XValidations) > 0 || len(rules.AllOfValidators) > 0 || rules.AdditionalProperties != nil {
		return obj
	}
	fields := map[string]any{}
	for name := range rules.Properties {
		copyField(fields, obj, name)
	}
	return fields
}

func writeOf(obj, old map[string]any) write {
	return write{hashVisible(obj), hashVisible(old), values.SameJSON(obj["metadata"], old["metadata"])}
}

func (p *passedWrites) has(w write) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writes[w]
}

func (p *passedWrites) add(w write) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writes == nil || len(p.writes) >= maxPassed {
		p.writes = map[write]bool{}
	}
	p.writes[w] = true
}

var seed = maphash.MakeSeed()

// hashVisible leaves out the object's metadata, but for the two fields that a rule can read.
func hashVisible(obj map[string]any) (sum uint64) {
	for name, value := range obj {
		if metadata, ok := value.(map[string]any); ok && name == "metadata" {
			value = []any{metadata["name"], metadata["generateName"]}
		}
		sum += hashField(name, value)
	}
	return sum
}

func hashField(name string, value any) uint64 {
	return combine(maphash.String(seed, name), hashJSON(value))
}

func combine(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

func hashJSON(value any) (sum uint64) {
	switch v := value.(type) {
	case map[string]any:
		for name, field := range v {
			sum += hashField(name, field)
		}
		return combine('{', sum)
	case []any:
		for _, item := range v {
			sum = combine(sum, hashJSON(item))
		}
		return combine('[', sum)
	case string:
		return combine('"', maphash.String(seed, v))
	case int64:
		return combine('1', uint64(v))
	case float64:
		return combine('.', math.Float64bits(v))
	}
	return maphash.Comparable(seed, value) // a boolean, or nil
}
