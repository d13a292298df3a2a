package retry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/seatrial-dev/seatrial/internal/kube/versions"
	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/transient"
)

// Options configure a [Client]. The zero value works.
type Options struct {
	// Delay is how long to wait after an object's first conflict (1 second).
	Delay time.Duration
	// Window is how long its further conflicts stay ordinary errors (1 minute).
	Window time.Duration
	// Attempts limits how often one call is sent (5).
	Attempts int
	// Backoff is the first wait between attempts (100 ms). It doubles.
	Backoff time.Duration
	// MaxBackoff caps each wait (10 seconds). When the server's Retry-After
	// asks for more, the call returns a retriable error with that delay.
	MaxBackoff time.Duration
	// Reader reads past the cache. The default reads unstructured objects
	// through the wrapped client, which a manager's client does not cache.
	Reader client.Reader
	// Config, HTTPClient and Recorder are what the accessors return.
	Config     *rest.Config
	HTTPClient *http.Client
	Recorder   events.EventRecorder
}

// Client is a client.Client that retries as the package describes. It is safe
// for concurrent use.
type Client struct {
	client.Client
	options Options
	windows *windows
}

// New wraps c.
func New(c client.Client, o Options) *Client {
	o.Delay = cmp.Or(max(o.Delay, 0), time.Second)
	o.Window = cmp.Or(max(o.Window, 0), time.Minute)
	o.Attempts = cmp.Or(max(o.Attempts, 0), 5)
	o.Backoff = cmp.Or(max(o.Backoff, 0), 100*time.Millisecond)
	o.MaxBackoff = cmp.Or(max(o.MaxBackoff, 0), 10*time.Second)
	o.Reader = object.Uncached(c, o.Reader)
	return &Client{Client: c, options: o, windows: &windows{length: o.Window, isOpen: map[identity]bool{}}}
}

// ForCluster wraps the client of a manager or cluster, and takes from it the
// options left unset. Events are reported under name.
func ForCluster(c cluster.Cluster, name string, o Options) *Client {
	o.Config = cmp.Or(o.Config, c.GetConfig())
	o.HTTPClient = cmp.Or(o.HTTPClient, c.GetHTTPClient())
	if o.Reader == nil {
		o.Reader = c.GetAPIReader()
	}
	if o.Recorder == nil {
		o.Recorder = versions.EventRecorder(c, name)
	}
	return New(c.GetClient(), o)
}

// GetAPIReader returns the reader that bypasses the cache, with retries. The
// keeper's other parts use it when they are given this client.
func (c *Client) GetAPIReader() client.Reader { return reader{c, c.options.Reader} }

// Config returns the REST configuration, or nil if none was given.
func (c *Client) Config() *rest.Config { return c.options.Config }

// HTTPClient returns the HTTP client, or nil if none was given.
func (c *Client) HTTPClient() *http.Client { return c.options.HTTPClient }

// Recorder returns the event recorder, or nil if none was given.
func (c *Client) Recorder() events.EventRecorder { return c.options.Recorder }

// Discovery returns a discovery client. It needs Options.Config.
func (c *Client) Discovery() (*discovery.DiscoveryClient, error) {
	switch {
	case c.options.Config == nil:
		return nil, errors.New("discovery needs a REST configuration: set Options.Config or use ForCluster")
	case c.options.HTTPClient == nil:
		return discovery.NewDiscoveryClientForConfig(c.options.Config)
	}
	return discovery.NewDiscoveryClientForConfigAndClient(c.options.Config, c.options.HTTPClient)
}

// resend calls send until it succeeds, fails in a way that is not safe to
// repeat, or runs out of attempts.
func (c *Client) resend(ctx context.Context, safe func(error) bool, send func() error) error {
	backoff := c.options.Backoff
	for attempt := 1; ; attempt++ {
		err := send()
		if err == nil || !safe(err) || attempt == c.options.Attempts {
			return err
		}
		seconds, _ := apierrors.SuggestsClientDelay(err)
		asked := time.Duration(seconds) * time.Second
		if asked > c.options.MaxBackoff {
			return After(asked, err)
		}
		backoff = min(backoff, c.options.MaxBackoff)
		if interrupted := transient.Sleep(ctx, max(backoff, asked)); interrupted != nil {
			return errors.Join(err, interrupted)
		}
		backoff *= 2
	}
}

// write sends a write to obj, a client.Object or a runtime.ApplyConfiguration.
// Only throttling proves that a write was not stored, so nothing else is resent.
func (c *Client) write(ctx context.Context, obj any, send func() error) error {
	return c.classify(obj, c.resend(ctx, apierrors.IsTooManyRequests, send))
}

// classify makes err retriable if it is the first conflict of obj in a window.
func (c *Client) classify(obj any, err error) error {
	if !apierrors.IsConflict(err) || apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict) {
		return err
	}
	if id, ok := c.identify(obj); ok && c.windows.open(id) {
		return After(c.options.Delay, err)
	}
	return err
}

func (c *Client) identify(obj any) (identity, bool) {
	target, ok := obj.(client.Object)
	if !ok {
		// Apply configurations have no common accessor for their metadata.
		partial := &metav1.PartialObjectMetadata{}
		if data, err := json.Marshal(obj); err != nil || json.Unmarshal(data, partial) != nil {
			return identity{}, false
		}
		target = partial
	}
	if uid := target.GetUID(); uid != "" {
		return identity{uid: uid}, true
	}
	kind, err := c.GroupVersionKindFor(target)
	return identity{kind: kind.GroupKind(), name: client.ObjectKeyFromObject(target)}, err == nil
}

// Get implements client.Client.
func (c *Client) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return reader{c, c.Client}.Get(ctx, key, obj, opts...)
}

// List implements client.Client.
func (c *Client) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return reader{c, c.Client}.List(ctx, list, opts...)
}

// Create implements client.Client.
func (c *Client) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return c.write(ctx, obj, func() error { return c.Client.Create(ctx, obj, opts...) })
}

// Update implements client.Client.
func (c *Client) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return c.write(ctx, obj, func() error { return c.Client.Update(ctx, obj, opts...) })
}

// Patch implements client.Client.
func (c *Client) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return c.write(ctx, obj, func() error { return c.Client.Patch(ctx, obj, patch, opts...) })
}

// Apply implements client.Client.
func (c *Client) Apply(ctx context.Context, obj runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	return c.write(ctx, obj, func() error { return c.Client.Apply(ctx, obj, opts...) })
}

// Delete implements client.Client.
func (c *Client) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return c.write(ctx, obj, func() error { return c.Client.Delete(ctx, obj, opts...) })
}

// DeleteAllOf implements client.Client. Its conflicts are ordinary errors.
func (c *Client) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	return c.resend(ctx, apierrors.IsTooManyRequests, func() error { return c.Client.DeleteAllOf(ctx, obj, opts...) })
}

// Status implements client.Client.
func (c *Client) Status() client.SubResourceWriter { return c.SubResource("status") }

// SubResource implements client.Client.
func (c *Client) SubResource(name string) client.SubResourceClient {
	return versions.SubResourceClient(subresource{c, c.Client.SubResource(name)})
}

type reader struct {
	c    *Client
	next client.Reader
}

func (r reader) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return r.c.resend(ctx, transient.Is, func() error { return r.next.Get(ctx, key, obj, opts...) })
}

func (r reader) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return r.c.resend(ctx, transient.Is, func() error { return r.next.List(ctx, list, opts...) })
}

type subresource struct {
	c    *Client
	next client.SubResourceClient
}

func (s subresource) Get(ctx context.Context, obj, sub client.Object, opts ...client.SubResourceGetOption) error {
	return s.c.resend(ctx, transient.Is, func() error { return s.next.Get(ctx, obj, sub, opts...) })
}

func (s subresource) Create(ctx context.Context, obj, sub client.Object, opts ...client.SubResourceCreateOption) error {
	return s.c.write(ctx, obj, func() error { return s.next.Create(ctx, obj, sub, opts...) })
}

func (s subresource) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	return s.c.write(ctx, obj, func() error { return s.next.Update(ctx, obj, opts...) })
}

func (s subresource) Patch(
	ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption,
) error {
	return s.c.write(ctx, obj, func() error { return s.next.Patch(ctx, obj, patch, opts...) })
}

func (s subresource) Apply(
	ctx context.Context, obj runtime.ApplyConfiguration, options versions.SubResourceApplyOptions,
) error {
	return s.c.write(ctx, obj, func() error { return versions.ApplySubResource(ctx, s.next, obj, options) })
}
