package admit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// maxReply is several times the largest object, since a reply may hold a patch in base64.
const maxReply = 16 << 20

// A Caller posts reviews to webhooks. It is safe for concurrent use.
type Caller struct {
	// Route returns the transport to a host, or nil if there is no shortcut to it. It may be nil.
	Route func(host string) http.RoundTripper
	// NewUID names a review.
	NewUID func() types.UID

	mu      sync.Mutex
	sockets map[string]*http.Transport // by CA bundle
}

// Close closes the connections that the caller keeps.
func (c *Caller) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, socket := range c.sockets {
		socket.CloseIdleConnections()
	}
}

// post sends a review and decodes the reply.
func (c *Caller) post(
	ctx context.Context, config admissionregistrationv1.WebhookClientConfig, timeout time.Duration, review, reply any,
) error {
	address := ptr.Deref(config.URL, "")
	if s := config.Service; s != nil {
		address = fmt.Sprintf("https://%s.%s.svc:%d%s",
			s.Name, s.Namespace, ptr.Deref(s.Port, 443), cmp.Or(ptr.Deref(s.Path, ""), "/"))
	}
	data, err := json.Marshal(review)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost,
		address+"?timeout="+timeout.String(), bytes.NewReader(data))
	if err != nil {
		return err
	}
	// A real server cleans the path, in which envtest writes a double slash. Only a final slash stays.
	if cleaned := path.Clean("/" + req.URL.Path); strings.HasSuffix(req.URL.Path, "/") && cleaned != "/" {
		req.URL.Path = cleaned + "/"
	} else {
		req.URL.Path = cleaned
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	transport, err := c.transport(req.URL.Host, config)
	var resp *http.Response
	if err == nil {
		resp, err = transport.RoundTrip(req)
	}
	if err != nil {
		return &url.Error{Op: "Post", URL: req.URL.String(), Err: err}
	}
	defer resp.Body.Close()
	if resp.StatusCode < http.StatusOK || resp.StatusCode > http.StatusPartialContent {
		return fmt.Errorf("%s answered %d %s", address, resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(reply)
}

func (c *Caller) transport(host string, config admissionregistrationv1.WebhookClientConfig) (http.RoundTripper, error) {
	if c.Route != nil {
		if routed := c.Route(host); routed != nil {
			return routed, nil
		}
	}
	if config.Service != nil {
		// Dialling the name could reach a Service of a real cluster.
		return nil, fmt.Errorf("no endpoints available for service %q", config.Service.Name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if socket := c.sockets[string(config.CABundle)]; socket != nil {
		return socket, nil
	}
	socket := &http.Transport{TLSClientConfig: &tls.Config{}, IdleConnTimeout: time.Minute}
	if len(config.CABundle) > 0 {
		socket.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !socket.TLSClientConfig.RootCAs.AppendCertsFromPEM(config.CABundle) {
			return nil, errors.New("unable to load root certificates: unable to parse bytes as PEM block")
		}
	}
	if c.sockets == nil {
		c.sockets = map[string]*http.Transport{}
	}
	c.sockets[string(config.CABundle)] = socket
	return socket, nil
}
