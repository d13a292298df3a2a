package edits

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
)

const (
	// maxDepth is how many levels of absent fields are filled in, and maxItems how many items of one
	// list or map are edited.
	maxDepth = 6
	maxItems = 3
	// borrowedRank puts the fields of an embedded Pod or Service behind the operator's own.
	borrowedRank = 6
)

// Broken is the part of a bad text by which a Pod made from it is known.
const Broken = "seatrial-broken"

// A Proposal is one change to one field.
type Proposal struct {
	// Field is the path without positions in lists, as in spec.groups.size.
	Field string
	Edits []trace.Edit
	// Bad marks a value that the schema allows and that cannot work.
	Bad bool
	// Rank is lowest for the proposals that matter most.
	Rank int
}

// Options adjust the proposals. Fields are named by paths without positions in lists.
type Options struct {
	// Values are tried first.
	Values map[string][]any
	// Exclude lists the fields that stay as they are, with all that lies within them.
	Exclude []string
	Seed    uint64
}

// Propose returns edits of an object's content, those that matter most first, and the fields that the schema has.
func Propose(content map[string]any, schema *Schema, o Options) (all []Proposal, fields []string) {
	w := walker{Options: o}
	if schema == nil || len(schema.Properties) == 0 {
		schema = guess(content)
	}
	for _, key := range slices.Sorted(maps.Keys(schema.Properties)) {
		if inner := schema.Properties[key]; !slices.Contains(
			[]string{"apiVersion", "kind", "metadata", "status", "stringData"}, key) {
			w.visit(place{path: []string{key}, field: key, name: key, required: key == "spec"}, &inner, content[key])
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		path := []string{"metadata", key, "example.com/" + word}
		w.add(place{path: path, field: "metadata." + key}, 1, false, Set(word, path...))
	}
	rand.New(rand.NewPCG(o.Seed, 0)).Shuffle(len(w.all), func(i, j int) { w.all[i], w.all[j] = w.all[j], w.all[i] })
	slices.SortStableFunc(w.all, func(a, b Proposal) int { return cmp.Compare(a.Rank, b.Rank) })
	slices.Sort(w.fields)
	return w.all, slices.Compact(w.fields)
}

type walker struct {
	Options
	all    []Proposal
	fields []string
}

// A place is a field, present or not.
type place struct {
	path        []string
	field, name string
	required    bool
	// scaffold makes the absent maps and lists that lead here.
	scaffold []trace.Edit
	borrowed bool
	// nearAddress is set if a field beside it holds an address.
	nearAddress bool
}

func (p place) key(key string) place {
	p.path, p.field, p.name, p.required = append(slices.Clip(p.path), key), leaves.Join(p.field, key), key, false
	return p
}

func (p place) item(key string) place {
	p.path, p.required = append(slices.Clip(p.path), key), false
	return p
}

func (w *walker) excluded(field string) bool {
	return slices.ContainsFunc(w.Exclude, func(prefix string) bool { return leaves.Under(field, prefix) })
}

func (w *walker) add(p place, rank int, bad bool, edits ...trace.Edit) {
	if w.excluded(p.field) {
		return
	}
	edits = slices.Concat(p.scaffold, edits)
	if rank += len(p.scaffold); p.borrowed {
		rank += borrowedRank
	}
	w.fields = append(w.fields, p.field)
	w.all = append(w.all, Proposal{Field: p.field, Edits: edits, Bad: bad, Rank: rank})
}

// removable reports whether a value may go: nothing in it is excluded, and it holds no address.
func (w *walker) removable(p place, value any) bool {
	return !p.required && !holdsAddress(p.name, value) &&
		!slices.ContainsFunc(w.Exclude, func(field string) bool { return leaves.Under(field, p.field) })
}

var portName = regexp.MustCompile(`(?i)port$`)

func (w *walker) visit(p place, s *Schema, value any) {
	if s.Type == "" && !s.XIntOrString ||
		s.Type == "object" && len(s.Properties) == 0 && s.AdditionalProperties == nil && value != nil {
		s = guess(value)
	}
	if _, isItem := position(p.path[len(p.path)-1]); !isItem || s.Type != "array" {
		for _, given := range w.Values[p.field] {
			w.add(p, -2*borrowedRank, false, Set(given, p.path...))
		}
	}
	if w.excluded(p.field) || IsAddress(p.name, value) || value != nil && wantsAddress(p.name, s) ||
		p.nearAddress && portName.MatchString(p.name) {
		return
	}
	if value != nil && w.removable(p, value) {
		rank := 0
		if isPosition(p.path[len(p.path)-1]) { // a controller that goes through a list seldom looks for what has left it
			rank = -1
		}
		w.add(p, rank, false, Remove(p.path...))
	}
	_, isMap := value.(map[string]any)
	if _, isList := value.([]any); !isMap && !isList {
		w.scalar(p, s, value)
	}
	p.borrowed = p.borrowed || len(p.path) > 1 && (isBorrowed(s) || wellKnown[p.name] != "" && value == nil)
	if value == nil && (s.Type == "object" || s.Type == "array") {
		if value = least(p.name, s, 0); value == nil || len(p.scaffold) >= maxDepth {
			return
		}
		p.scaffold = append(slices.Clip(p.scaffold), Set(value, p.path...))
	}
	switch v := value.(type) {
	case map[string]any:
		w.object(p, s, v)
	case []any:
		w.list(p, s, v)
	}
}

// borrowedMarks holds pairs of fields by which a schema is known as that of a whole object, or of a large part of a Pod.
var borrowedMarks = [][2]string{
	{"metadata", "spec"}, {"containers", "volumes"}, {"imagePullPolicy", "livenessProbe"}, {"configMapRef", "secretRef"},
	{"mountPath", "subPath"}, {"emptyDir", "hostPath"}, {"httpGet", "exec"}, {"accessModes", "volumeMode"},
}

func isBorrowed(s *Schema) bool {
	return slices.ContainsFunc(borrowedMarks, func(pair [2]string) bool {
		return s.Properties[pair[0]].Type != "" && s.Properties[pair[1]].Type != ""
	})
}

// scalar proposes new values for a field that is absent, or is no map or list.
func (w *walker) scalar(p place, s *Schema, value any) {
	if value != nil && len(p.scaffold) > 0 && len(s.Enum) == 0 {
		return // the scaffold has just made it up
	}
	rank := 0
	if p.borrowed && len(p.scaffold) == 0 && value != nil { // what the user has written matters, wherever it is
		rank = -borrowedRank
		if !isImage(p.name) {
			rank += 2
		}
	}
	for i, other := range others(p.name, s, value) {
		w.add(p, rank+2*min(i, 2), false, Set(other, p.path...))
	}
	text, isText := value.(string)
	switch {
	case len(s.Enum) > 0 || wantsAddress(p.name, s):
	case s.Type == "integer" && fits(s, int64(-1)):
		w.add(p, rank+3, true, Set(-1, p.path...))
	case s.Type == "string":
		if fits(s, "not valid!") {
			w.add(p, rank+3, true, Set("not valid!", p.path...))
		}
		if isImage(p.name) && isText && fits(s, retag(text, Broken)) {
			w.add(p, rank, true, Set(retag(text, Broken), p.path...))
		} else if (isText || isImage(p.name)) && fits(s, Broken) {
			w.add(p, rank+1, true, Set(Broken, p.path...))
		}
	}
}

func (w *walker) object(p place, s *Schema, fields map[string]any) {
	p.nearAddress = false
	for key, value := range fields {
		p.nearAddress = p.nearAddress || IsAddress(key, value)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
		if _, whole := s.Properties["spec"]; whole && slices.Contains([]string{"apiVersion", "kind", "status"}, key) {
			continue
		}
		inner, at := s.Properties[key], p.key(key)
		at.required = slices.Contains(s.Required, key) || len(p.scaffold) > 0 && fields[key] != nil
		w.visit(at, &inner, fields[key])
	}
	if s.AdditionalProperties == nil || s.AdditionalProperties.Schema == nil || len(p.scaffold) > 0 {
		return
	}
	if value := first(word, s.AdditionalProperties.Schema, 0); value != nil {
		w.add(p, 0, false, Set(value, p.item(word).path...))
	}
	keys := slices.Sorted(maps.Keys(fields))
	for _, key := range keys[:min(len(keys), maxItems)] {
		at := p.item(key)
		at.name = key
		w.visit(at, s.AdditionalProperties.Schema, fields[key])
	}
}

func (w *walker) list(p place, s *Schema, items []any) {
	inner := &Schema{}
	if s.Items != nil && s.Items.Schema != nil {
		inner = s.Items.Schema
	}
	for i, item := range items[:min(len(items), maxItems)] {
		at := p.item(strconv.Itoa(i))
		at.required = len(p.scaffold) > 0
		w.visit(at, inner, item)
	}
	if len(p.scaffold) > 0 {
		return
	}
	end := p.item(strconv.Itoa(len(items))).path
	if key := nameKey(s, items); key != "" { // a copy under another name is far likelier to work than a made-up item
		w.add(p, 0, false, trace.Edit{Op: trace.Copy, Path: end, From: p.item("0").path},
			Set(word, append(slices.Clip(end), key)...))
	} else if value := first(p.name, inner, 0); value != nil {
		w.add(p, 0, false, Set(value, end...))
	}
	if len(items) > 1 { // the first item goes to the end
		w.add(p, 2, false, trace.Edit{Op: trace.Copy, Path: end, From: p.item("0").path}, Remove(p.item("0").path...))
	}
}

// nameKey returns the field that tells the items of a list apart, or "".
func nameKey(s *Schema, items []any) string {
	item, _ := Get(items, "0").(map[string]any)
	keys := slices.Concat(s.XListMapKeys, []string{"name"}, slices.DeleteFunc(slices.Sorted(maps.Keys(item)),
		func(key string) bool { return !strings.HasSuffix(key, "Name") }))
	for _, key := range keys {
		if _, isText := item[key].(string); isText {
			return key
		}
	}
	return ""
}
