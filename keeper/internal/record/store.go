package record

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/internal/kube/marks"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
)

var secretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// Store holds the records of one owner. The client's scheme need not know Secrets.
type Store struct {
	Client    client.Client
	Reader    client.Reader // must not cache
	Namespace string
	Encoding  string
	Owner     marks.Holder
}

func (s Store) labels() map[string]string {
	return map[string]string{marks.OwnerLabel: string(s.Owner.UID), TrackerLabel: s.Owner.Tracker}
}

func (s Store) typed() bool { return s.Client.Scheme().Recognizes(secretKind) }

func (s Store) reader() client.Reader {
	if s.typed() {
		return s.Reader
	}
	return object.Untyped(s.Reader, scheme.Scheme)
}

// Load reads all the records with one list, so that they are of one moment.
func (s Store) Load(ctx context.Context) ([]*Record, []Stray, error) {
	var list corev1.SecretList
	if err := s.reader().List(ctx, &list, client.InNamespace(s.Namespace),
		client.MatchingLabels(s.labels())); err != nil {
		return nil, nil, fmt.Errorf("list records in %s: %w", s.Namespace, err)
	}
	secrets := make([]*corev1.Secret, len(list.Items))
	for i := range list.Items {
		secrets[i] = &list.Items[i]
	}
	slices.SortFunc(secrets, func(a, b *corev1.Secret) int { return strings.Compare(a.Name, b.Name) })
	return assemble(secrets)
}

// Save stores the record's body. If another writer has saved it since it was
// loaded, Save fails with Conflict or AlreadyExists.
func (s Store) Save(ctx context.Context, r *Record) error {
	encoded, err := Compress(s.Encoding, r.Body)
	if err != nil {
		return fmt.Errorf("save record %s/%s: %w", s.Namespace, r.Name, err)
	}
	chunks := slices.Collect(slices.Chunk(encoded, partSize))
	h := header{
		Record: r.Name, Save: r.header.Save + 1, Parts: len(chunks), Encoding: s.Encoding, SHA256: digest(encoded),
	}
	parts := make([]*corev1.Secret, len(chunks)-1)
	for i := range parts {
		if parts[i], err = s.writePart(ctx, h, i+1, chunks[i+1]); err != nil {
			return err
		}
	}
	head := s.secret(r.Name, HeadType)
	if r.Stored() {
		head = r.head.DeepCopy()
		if r.Outdated() {
			controllerutil.RemoveFinalizer(head, Finalizer)
		}
	}
	if head, err = s.write(ctx, head, h, chunks[0]); err != nil {
		return err
	}
	old := r.parts
	r.header, r.head, r.parts = h, head, parts
	return s.remove(ctx, old...)
}

// writePart accepts the part of an interrupted save of the same body.
func (s Store) writePart(ctx context.Context, h header, i int, chunk []byte) (*corev1.Secret, error) {
	part, err := s.write(ctx, s.secret(h.partName(i), PartType), h, chunk)
	if !apierrors.IsAlreadyExists(err) {
		return part, err
	}
	part = &corev1.Secret{}
	if err := s.reader().Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: h.partName(i)}, part); err != nil {
		return nil, fmt.Errorf("read record %s/%s: %w", s.Namespace, h.partName(i), err)
	}
	if !slices.Equal(part.Data[bodyKey], chunk) {
		return nil, fmt.Errorf("record %s/%s: %w: its content does not match its name",
			s.Namespace, part.Name, ErrDamaged)
	}
	return part, nil
}

func (s Store) secret(name string, kind corev1.SecretType) *corev1.Secret {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name, Labels: s.labels()},
		Type:       kind,
	}
	marks.Marks{Holders: []marks.Holder{s.Owner}}.Write(secret)
	return secret
}

func (s Store) write(ctx context.Context, secret *corev1.Secret, h header, chunk []byte) (*corev1.Secret, error) {
	headerJSON, _ := json.Marshal(h) // strings and numbers always marshal
	secret.Data = map[string][]byte{formatKey: []byte(Format), headerKey: headerJSON, bodyKey: chunk}
	if err := s.send(ctx, secret); err != nil {
		payload := map[string]any{"data": map[string]any{bodyKey: string(chunk)}}
		return nil, fmt.Errorf("save record %s/%s: %w", s.Namespace, secret.Name, redact.Error(err, payload))
	}
	return secret, nil
}

// send creates or updates a Secret, as a typed object if it can: that travels
// as protobuf.
func (s Store) send(ctx context.Context, secret *corev1.Secret) error {
	put := func(obj client.Object) error {
		if obj.GetResourceVersion() == "" {
			return s.Client.Create(ctx, obj)
		}
		return s.Client.Update(ctx, obj)
	}
	if s.typed() {
		return put(secret)
	}
	u, err := object.Unstructured(secret, secretKind)
	if err != nil {
		return err
	}
	if err := put(u); err != nil {
		return err
	}
	return object.Fill(secret, u)
}

// Sweep removes a record. The head goes first, since a head without its
// parts would be damaged.
func (s Store) Sweep(ctx context.Context, r *Record) error {
	return s.remove(ctx, append([]*corev1.Secret{r.head}, r.parts...)...)
}

// Discard removes a stray part.
func (s Store) Discard(ctx context.Context, stray Stray) error { return s.remove(ctx, stray.secret) }

func (s Store) remove(ctx context.Context, secrets ...*corev1.Secret) error {
	for _, secret := range secrets {
		u, err := stub(secret), error(nil)
		if controllerutil.ContainsFinalizer(u, Finalizer) {
			u, err = object.Edit(ctx, s.Client, u, func(u *unstructured.Unstructured) {
				controllerutil.RemoveFinalizer(u, Finalizer)
			})
		}
		if err == nil && secret.DeletionTimestamp == nil {
			err = s.Client.Delete(ctx, u, object.Exactly(u))
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("remove record %s/%s: %w", s.Namespace, secret.Name, err)
		}
	}
	return nil
}

// stub returns just enough of a Secret to delete it or edit its finalizers.
func stub(secret *corev1.Secret) *unstructured.Unstructured {
	u := object.OfKind(secretKind)
	u.SetNamespace(secret.Namespace)
	u.SetName(secret.Name)
	u.SetUID(secret.UID)
	u.SetResourceVersion(secret.ResourceVersion)
	u.SetFinalizers(secret.Finalizers)
	return u
}
