package tracker

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/keeper/internal/record"
)

// The roles of records.
const (
	versionRole  = "version"
	lifelongRole = "lifelong"
	revisionRole = "revisions"
)

// header is all of a record's document but its entries.
type header struct {
	Owner marks.Holder `json:"owner"`
	Role  string       `json:"role"`
	// SecretUID is the UID of the Secret that the document was saved to. It shows
	// whether the record is a copy, restored from a backup.
	SecretUID types.UID `json:"secretUID,omitempty"`
	// Marked means that the record's objects are to go.
	Marked bool `json:"marked,omitempty"`
	// Orphaned means that the owner was deleted with the Orphan policy.
	Orphaned bool `json:"orphaned,omitempty"`
	// The rest is for versions. Sequence orders them, since names do not.
	Version    string `json:"version,omitempty"`
	Generation int64  `json:"generation,omitempty"`
	Sequence   int64  `json:"sequence,omitempty"`
	Confirmed  bool   `json:"confirmed,omitempty"`
	// Witnessed means that the owner has a witness. See orphaning.go.
	Witnessed bool `json:"witnessed,omitempty"`
}

type document struct {
	header
	Entries []entry `json:"entries"`
}

// An openRecord is a record whose document has been decoded.
type openRecord struct {
	header
	entries map[Ref]entry
	record  *record.Record
	dirty   bool
}

func (c header) recordName() string {
	suffix := c.Role
	if c.Role == versionRole {
		suffix = fmt.Sprint("g", c.Generation)
		if c.Version != "" {
			suffix = "v" + hash([]byte(c.Version))[:16]
		}
	}
	return fmt.Sprintf("%s-%s-%s", c.Owner.Tracker, c.Owner.UID, suffix)
}

func (c header) position() int64 { return cmp.Or(c.Sequence, math.MaxInt64) }

func decodeRecord(r *record.Record) (*openRecord, error) {
	damaged := func(why string) error { return fmt.Errorf("record %s: %w: %s", r.Name, ErrDamaged, why) }
	var doc document
	// The decoder's own message may quote a manifest.
	if json.Unmarshal(r.Body, &doc) != nil {
		return nil, damaged("its body is malformed")
	}
	if !slices.Contains([]string{versionRole, lifelongRole, revisionRole}, doc.Role) || doc.recordName() != r.Name {
		return nil, damaged("its body does not match its name")
	}
	b := &openRecord{header: doc.header, entries: make(map[Ref]entry, len(doc.Entries)), record: r}
	for _, e := range doc.Entries {
		if _, twice := b.entries[e.Ref]; twice || e.Kind == "" || e.Version == "" || e.Name == "" {
			return nil, damaged("an entry is incomplete or repeated")
		}
		b.entries[e.Ref] = e
	}
	return b, nil
}

func (b *openRecord) encode() ([]byte, error) {
	doc := document{header: b.header, Entries: make([]entry, 0, len(b.entries))}
	for _, ref := range sortedRefs(b.entries) {
		doc.Entries = append(doc.Entries, b.entries[ref])
	}
	return json.Marshal(doc)
}

func (b *openRecord) marked() bool { return b.Marked || b.record.Terminating() }

func (b *openRecord) drop(ref Ref) {
	if _, ok := b.entries[ref]; ok {
		delete(b.entries, ref)
		b.dirty = true
	}
}

func sortedRefs[V any](m map[Ref]V) []Ref { return slices.SortedFunc(maps.Keys(m), compareRefs) }

func hash(data []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(data)) }
