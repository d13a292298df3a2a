package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/internal/kube/watchstream"
)

var namespaces = schema.GroupResource{Resource: "namespaces"}

type address struct {
	resource        schema.GroupResource
	namespace, name string
}

// A creation is an object that a visit made.
type creation = metav1.PartialObjectMetadata

// A visit is one test's use of a host.
type visit struct {
	host        *Host
	home        string                        // the namespace made for a confined visit
	custom      map[schema.GroupResource]bool // the resources of its CRDs
	definitions []*definition                 // the CRDs that it must remove

	// writing is held for reading during each write, so whoever locks it knows
	// of everything that has been created.
	writing sync.RWMutex
	closed  bool

	mu         sync.Mutex
	created    map[address]*creation
	namespaces map[string]bool // those that it wrote in
	guarded    map[types.UID]guarded
	claimants  []claimant
}

func (v *visit) made(a address) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.created[a] != nil
}

func (v *visit) madeNamespace(name string) bool {
	return v.made(address{resource: namespaces, name: name})
}

// guard is the transport of a visit.
type guard struct {
	*visit
	next http.RoundTripper
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	call, isResource := inject.Describe(req)
	target := address{schema.GroupResource{Group: call.Group, Resource: call.Resource}, call.Namespace, call.Name}
	if target.resource == namespaces {
		target.namespace = ""
	}
	confined := g.host.Tenure == Confined
	// An upgraded connection, such as exec, can do anything to its Pod.
	if reads := req.Method == http.MethodGet && req.Header.Get("Upgrade") == ""; reads || !isResource {
		if confined && isResource && target.namespace == "" && (call.Verb == inject.List || call.Verb == inject.Watch) {
			return g.narrow(watchstream.AsJSON(req.Context(), req), target.resource, call.Verb == inject.Watch)
		}
		return g.next.RoundTrip(req)
	}

	g.writing.RLock()
	defer g.writing.RUnlock()
	if g.closed {
		return refuse(req, target, errors.New("the test that owned this client has ended"))
	}
	if confined {
		if err := g.permit(req, target, call.Subresource); err != nil {
			return refuse(req, target, err)
		}
	}
	if call.Subresource != "" || call.DryRun || req.Method == http.MethodDelete {
		return g.next.RoundTrip(req)
	}
	return g.write(req, target)
}

// write sends a request that may create an object. It waits for the answer even
// if the caller gives up, because only the answer tells what to remove later.
func (g *guard) write(req *http.Request, target address) (*http.Response, error) {
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), 2*time.Minute)
	defer cancel()
	req = watchstream.AsJSON(ctx, req)
	sent, err := peek(&req.Body)
	if err != nil {
		return nil, err
	}
	older, err := g.claimsBefore(ctx, target)
	if err != nil {
		return nil, fmt.Errorf("noting the claims that are not the test's: %w", err)
	}
	before, unknown := g.finalizersBefore(ctx, target)
	resp, err := g.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := peek(&resp.Body)
	if err != nil {
		return nil, err
	}
	answer := &creation{}
	if resp.StatusCode > http.StatusCreated || json.Unmarshal(body, answer) != nil ||
		answer.UID == "" || answer.ResourceVersion == "" {
		return resp, nil // Reviews are answered with 201 too, but never stored.
	}
	if answer.Kind == "PartialObjectMetadata" { // The caller asked for an answer that hides the kind.
		kind, err := g.host.admin.RESTMapper().KindFor(target.resource.WithVersion(""))
		if err != nil {
			return nil, fmt.Errorf("noting %s %s for clean-up: %w", target.resource, answer.Name, err)
		}
		answer.SetGroupVersionKind(kind)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if unknown == nil {
		g.noteFinalizers(answer, before, sent)
	}
	if resp.StatusCode == http.StatusCreated {
		g.created[address{target.resource, answer.Namespace, answer.Name}], g.namespaces[answer.Namespace] = answer, true
		if target.resource == statefulSets {
			g.noteClaimant(body, older)
		}
	}
	return resp, nil
}

// peek reads a body, and puts a copy in its place.
func peek(body *io.ReadCloser) ([]byte, error) {
	if *body == nil || *body == http.NoBody {
		return nil, nil
	}
	data, err := io.ReadAll(*body)
	err = errors.Join(err, (*body).Close())
	*body = io.NopCloser(bytes.NewReader(data))
	return data, err
}

// clusterWide are the API groups whose objects act on everybody's requests.
var clusterWide = []string{"admissionregistration.k8s.io", "apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io"}

// permit decides on a write of a confined visit.
func (g *guard) permit(req *http.Request, target address, subresource string) error {
	switch {
	case target.namespace != "" && g.madeNamespace(target.namespace):
		return nil
	case target.namespace != "":
		return fmt.Errorf(
			"on an existing cluster a test writes only in namespaces that it made, such as %s, and not in %s",
			g.home, target.namespace)
	case slices.Contains(clusterWide, target.resource.Group):
		return errors.New("on an existing cluster a test makes nothing that acts on other people's requests")
	case req.Method == http.MethodPost && subresource == "", target.name != "" && g.made(target):
		return nil
	}
	if target.name != "" && subresource == "" {
		// An apply or an update may create, and a delete may find nothing.
		look := req.Clone(req.Context())
		look.Method, look.Body, look.GetBody, look.ContentLength, look.URL.RawQuery = http.MethodGet, nil, nil, 0, ""
		resp, err := g.next.RoundTrip(look)
		if err != nil {
			return err
		}
		if resp.Body.Close(); resp.StatusCode == http.StatusNotFound {
			return nil
		}
	}
	return errors.New("on an existing cluster a test changes only the cluster-scoped objects that it made")
}

func refuse(req *http.Request, target address, why error) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	status := apierrors.NewForbidden(target.resource, target.name, fmt.Errorf("seatrial: %w", why)).Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode: http.StatusForbidden, Request: req,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body)),
	}, nil
}
