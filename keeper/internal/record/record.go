// Package record stores documents of any size in Secrets.
//
// A record is a head Secret and, if it is large, further parts. Parts never
// change: a save writes new ones, switches the head to them with one conditional
// update, and only then removes the old. A crash at any point leaves the old
// document or the new, and at worst some stray parts.
package record

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
)

// What is stored in users' clusters. None of it may change.
const (
	Format       = "1"
	HeadType     = marks.Prefix + "record"
	PartType     = marks.Prefix + "record-part"
	Finalizer    = marks.Prefix + "record" // of earlier keepers
	TrackerLabel = marks.Prefix + "tracker"
	formatKey    = "format"
	headerKey    = "header"
	bodyKey      = "body"
)

// partSize leaves room under a Secret's limit of 1 MiB.
const partSize = 768 << 10

var (
	// ErrDamaged reports a record that cannot be read.
	ErrDamaged = errors.New("damaged record")
	// ErrUnknownFormat reports a record of a format that this release does not know.
	ErrUnknownFormat = errors.New("unknown record format")
)

// header is the same in a head and in its parts.
type header struct {
	Record   string `json:"record"`
	Save     int64  `json:"save"` // counts the saves of the record
	Parts    int    `json:"parts"`
	Encoding string `json:"encoding,omitempty"`
	SHA256   string `json:"sha256"` // of the encoded body
}

// partName is unique to a save, so no writer removes what another still needs.
func (h header) partName(i int) string {
	return fmt.Sprintf("%s.%d-%.8s-%d", h.Record, h.Save, h.SHA256, i)
}

// Record is one document. The zero value with a Name is a record not yet stored.
type Record struct {
	Name string
	Body []byte

	header header
	head   *corev1.Secret
	parts  []*corev1.Secret
}

// Stored reports whether the record exists in the cluster.
func (r *Record) Stored() bool { return r.head != nil }

// UID is that of the record's Secret. A copy restored from a backup has another.
func (r *Record) UID() types.UID { return r.head.UID }

// Terminating reports whether the record's Secret has been deleted, and is held
// by the finalizer of an earlier keeper, which marked superseded records so.
func (r *Record) Terminating() bool { return r.head != nil && r.head.DeletionTimestamp != nil }

// Outdated reports whether a save would remove the finalizer of an earlier keeper.
func (r *Record) Outdated() bool {
	return r.head != nil && !r.Terminating() && slices.Contains(r.head.Finalizers, Finalizer)
}

// Versions adds the resourceVersion of each of the record's Secrets, by name.
func (r *Record) Versions(versions map[string]string) {
	for _, secret := range append([]*corev1.Secret{r.head}, r.parts...) {
		versions[secret.Name] = secret.ResourceVersion
	}
}

// Stray is a part that no record uses.
type Stray struct {
	// Record is the name of the record that it was written for.
	Record string
	// Outdated means that the record has been saved since. Otherwise the part may
	// belong to a save that is still under way.
	Outdated bool

	secret *corev1.Secret
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func readHeader(secret *corev1.Secret) (header, error) {
	var h header
	switch format := string(secret.Data[formatKey]); {
	case format == "":
		return h, fmt.Errorf("%w: it has no format version", ErrDamaged)
	case format != Format:
		return h, fmt.Errorf("%w %.8q: this release reads format %s", ErrUnknownFormat, format, Format)
	case json.Unmarshal(secret.Data[headerKey], &h) != nil || h.Parts < 1:
		return h, fmt.Errorf("%w: its header is malformed", ErrDamaged)
	}
	return h, nil
}

// assemble makes records of the Secrets of one list, in the order given.
func assemble(secrets []*corev1.Secret) ([]*Record, []Stray, error) {
	unused := map[string]*corev1.Secret{}
	for _, secret := range secrets {
		unused[secret.Name] = secret
	}
	var records []*Record
	var strays []Stray
	// Heads come first, and take their parts out of unused.
	for _, kind := range []corev1.SecretType{HeadType, PartType} {
		for _, secret := range secrets {
			if secret.Type != kind || unused[secret.Name] == nil {
				continue
			}
			h, err := readHeader(secret)
			if err == nil && kind == HeadType {
				r := &Record{Name: secret.Name, header: h, head: secret}
				records, err = append(records, r), r.join(unused)
			}
			if err != nil {
				return nil, nil, fmt.Errorf("record %s/%s: %w", secret.Namespace, secret.Name, err)
			}
			if kind == PartType {
				outdated := slices.ContainsFunc(records, func(r *Record) bool {
					return r.Name == h.Record && r.header.Save >= h.Save
				})
				strays = append(strays, Stray{h.Record, outdated, secret})
			}
		}
	}
	return records, strays, nil
}

func (r *Record) join(unused map[string]*corev1.Secret) error {
	if r.header.Record != r.Name {
		return fmt.Errorf("%w: it is a copy of another", ErrDamaged)
	}
	encoded := r.head.Data[bodyKey]
	for i := 1; i < r.header.Parts; i++ {
		part := unused[r.header.partName(i)]
		if part == nil {
			return fmt.Errorf("%w: its part %s is missing", ErrDamaged, r.header.partName(i))
		}
		delete(unused, part.Name)
		r.parts, encoded = append(r.parts, part), append(encoded, part.Data[bodyKey]...)
	}
	if digest(encoded) != r.header.SHA256 {
		return fmt.Errorf("%w: its checksum does not match", ErrDamaged)
	}
	var err error
	if r.Body, err = decompress(r.header.Encoding, encoded); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}
