package operator

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/seatrial-dev/seatrial/internal/cli/mounts"
)

const (
	defaultWebhookPort = 9443
	loopbackIP         = "127.0.0.1"
)

func writeCertificates(dir string, files map[string][]byte) (_ *x509.CertPool, err error) {
	if files == nil {
		if files, err = mounts.Certificate(); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(
		os.MkdirAll(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "tls.crt"), files["tls.crt"], 0o600),
		os.WriteFile(filepath.Join(dir, "tls.key"), files["tls.key"], 0o600),
	); err != nil {
		return nil, err
	}
	return cert.NewPoolFromBytes(files["tls.crt"])
}

// webhooks reaches the operator's webhook server. It trusts only the certificate
// made for it, so no other program on that port is sent an object.
type webhooks struct {
	port      int
	address   string
	transport *http.Transport
	up        atomic.Bool
}

// newWebhooks takes a free port for 0.
func newWebhooks(port int, roots *x509.CertPool) (*webhooks, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopbackIP, strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("the operator's webhook port is not free: %w", err)
	}
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr)
	return &webhooks{
		port: address.Port, address: address.String(),
		transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
	}, nil
}

func (w *webhooks) Up() bool { return w.up.Load() }

func (w *webhooks) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.Scheme, req.URL.Host = "https", w.address
	return w.transport.RoundTrip(req)
}

// watch has Up report true from the first handshake until ctx ends or stop is called.
func (w *webhooks) watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer w.up.Store(false)
		dialer := tls.Dialer{
			Config: w.transport.TLSClientConfig.Clone(), NetDialer: &net.Dialer{Timeout: 5 * time.Second},
		}
		for {
			if conn, err := dialer.DialContext(ctx, "tcp", w.address); err == nil {
				conn.Close()
				w.up.Store(true)
				<-ctx.Done()
			}
			select {
			case <-ctx.Done():
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	return func() {
		cancel()
		watching.Wait()
		w.transport.CloseIdleConnections()
	}
}
