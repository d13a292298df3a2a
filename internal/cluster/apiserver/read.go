package apiserver

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
)

type viewKey struct{}

// WithView makes the lists and streaming lists of a request show the cluster as
// it was at an older version, whichever version they ask for. A watch goes on from there.
func WithView(ctx context.Context, version uint64) context.Context {
	return context.WithValue(ctx, viewKey{}, version)
}

func viewOf(ctx context.Context) uint64 {
	version, _ := ctx.Value(viewKey{}).(uint64)
	return version
}

// get serves a GET of one object.
func (s *Server) get(r *request, options *metav1.GetOptions) (*store.Record, error) {
	version, err := parseVersion(options.ResourceVersion)
	if err != nil {
		return nil, fmt.Errorf("resourceVersion: Invalid value: %q: %w", options.ResourceVersion, err)
	}
	if err := s.reached(version); err != nil {
		return nil, err
	}
	record := s.store.Get(r.resource.Storage, r.key())
	if record == nil {
		return nil, r.notFound()
	}
	if r.subresource == "scale" {
		return s.scaleOf(r, record)
	}
	return record, nil
}

// reached fails for a version that lies in the future.
func (s *Server) reached(version uint64) error {
	if version == 0 || version <= s.Version() {
		return nil
	}
	err := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", version, s.Version()), 1)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{
		{Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version"},
	}
	return err
}

// A page is the answer to a list.
type page struct {
	metav1.ListMeta
	records []*store.Record
}

// A position is what a continue token holds.
type position struct {
	API     string `json:"v"`
	Version int64  `json:"rv"` // negative to go on from the present
	Start   string `json:"start"`
}

func (p position) token() string {
	p.API = "meta.k8s.io/v1"
	data, _ := json.Marshal(p) // strings and numbers always marshal
	return base64.RawURLEncoding.EncodeToString(data)
}

func parsePosition(token string) (p position, err error) {
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		err = json.Unmarshal(data, &p)
	}
	if err == nil && (p.Version == 0 || p.Start == "") {
		err = errors.New("incorrect encoded start")
	}
	if err != nil {
		return p, apierrors.NewBadRequest("invalid continue token: continue key is not valid: " + err.Error())
	}
	return p, nil
}

// list serves a GET of a collection.
func (s *Server) list(r *request, options *metav1.ListOptions) (*page, error) {
	f, err := r.newFilter(options)
	if err != nil {
		return nil, err
	}
	var from position
	switch {
	case f.Continue != "":
		if f.version != 0 {
			return nil, apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
		}
		if from, err = parsePosition(f.Continue); err != nil {
			return nil, err
		}
		namespace, name, _ := strings.Cut(from.Start, "/")
		f.query.After, f.query.Version = client.ObjectKey{Namespace: namespace, Name: name}, uint64(max(from.Version, 0))
	case viewOf(r.ctx) != 0:
		f.query.Version = viewOf(r.ctx)
	case f.ResourceVersionMatch == metav1.ResourceVersionMatchExact, f.ResourceVersionMatch == "" && f.Limit > 0:
		f.query.Version = f.version
	}
	if err := s.reached(f.version); err != nil {
		return nil, err
	}
	if f.ResourceVersion == "0" && f.Continue == "" {
		f.Limit = 0
	}
	records, version, err := s.store.List(r.resource.Storage, f.query)
	if err != nil {
		return nil, expiredList(from)
	}
	p := &page{records: records[:0], ListMeta: metav1.ListMeta{ResourceVersion: strconv.FormatUint(version, 10)}}
	for i, record := range records {
		if f.Limit > 0 && int64(len(p.records)) == f.Limit {
			p.Continue = position{Version: int64(version), Start: p.records[len(p.records)-1].Key.String()}.token()
			if f.LabelSelector.Empty() && f.FieldSelector.Empty() {
				p.RemainingItemCount = ptr.To(int64(len(records) - i))
			}
			break
		}
		if s.matches(r, f, record) {
			p.records = append(p.records, record)
		}
	}
	return p, nil
}

func expiredList(from position) error {
	if from.Start == "" {
		return apierrors.NewResourceExpired("The resourceVersion for the provided list is too old.")
	}
	err := apierrors.NewResourceExpired(
		"The provided continue parameter is too old to display a consistent list result. " +
			"You can start a new list without the continue parameter, or use the continue token in this response to " +
			"retrieve the remainder of the results.")
	err.ErrStatus.Continue = position{Version: -1, Start: from.Start}.token()
	return err
}
