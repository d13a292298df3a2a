package edits

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// ProposeEntries is [Propose] for a Secret, whose values are encoded, or a ConfigMap. Its edits hold none of the values.
func ProposeEntries(content map[string]any, encoded bool, o Options) (all []Proposal, fields []string) {
	w, p := walker{Options: o}, place{path: []string{"data"}, field: "data"}
	data, _ := content["data"].(map[string]any)
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(key string) bool {
		return IsAddressEntry(key, data[key], encoded)
	})
	for _, key := range keys {
		w.add(p.key(key), 0, false, trace.Edit{Op: trace.Alter, Path: p.key(key).path})
	}
	for _, key := range keys {
		w.add(p.key(key), 1, false, Remove(p.key(key).path...))
	}
	added := word
	if encoded {
		added = base64.StdEncoding.EncodeToString([]byte("an-added-value"))
	}
	w.add(p, 1, false, Set(added, "data", word))
	slices.Sort(w.fields)
	return w.all, slices.Compact(w.fields)
}

// IsAddressEntry reports whether an entry of a Secret or ConfigMap is an address.
// A file that holds one among other things is not.
func IsAddressEntry(key string, value any, encoded bool) bool {
	text, _ := value.(string)
	if plain, err := base64.StdEncoding.DecodeString(text); encoded && err == nil {
		text = string(plain)
	}
	return portName.MatchString(key) || addressName.MatchString(key) ||
		!strings.ContainsAny(text, "\n{") && IsAddress(key, text)
}
