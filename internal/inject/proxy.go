package inject

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const (
	// serverTimeout is when the API server gives up on a request.
	serverTimeout = time.Minute
	// maxProxyBody is ten times what the API server accepts.
	maxProxyBody = 32 << 20
)

// Proxy serves an API server on a loopback port to other processes. It lends
// them the upstream's credentials, so it speaks TLS and wants a token of its own.
type Proxy struct {
	server *http.Server
	url    string
	token  string
	ca     []byte
}

// NewProxy starts a proxy to upstream. Requests go through wrap's result, which
// is usually [Injector.Transport].
func NewProxy(upstream *rest.Config, wrap func(http.RoundTripper) http.RoundTripper) (*Proxy, error) {
	if upstream == nil {
		return nil, errors.New("proxy: the config is nil")
	}
	target, _, err := rest.DefaultServerUrlFor(upstream)
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	next, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	certificate, err := loopbackCertificate()
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	// With no protocols offered it is HTTP/1.1, where a reset hits one call only.
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	quiet := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
		Transport: wrap(next), FlushInterval: -1, ErrorHandler: failAsNetwork, ErrorLog: quiet,
	}
	p := &Proxy{
		url: "https://" + listener.Addr().String(), token: rand.Text(),
		ca: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
	}
	p.server = &http.Server{ReadHeaderTimeout: serverTimeout, ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+p.token)) != 1 {
			writeError(w, r, apierrors.NewUnauthorized("Unauthorized"))
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxProxyBody)
		forward.ServeHTTP(w, r)
	})}
	go func() { _ = p.server.Serve(listener) }() // ends with Close
	return p, nil
}

// Config returns a new config for a client of the proxy.
func (p *Proxy) Config() *rest.Config {
	return &rest.Config{Host: p.url, BearerToken: p.token, TLSClientConfig: rest.TLSClientConfig{CAData: p.ca}, QPS: -1}
}

// WriteKubeconfig writes a kubeconfig for the proxy that only its owner can read.
func (p *Proxy) WriteKubeconfig(file, namespace string) error {
	const name = "seatrial"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: p.url, CertificateAuthorityData: p.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: p.token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, file)
}

// Close stops the proxy and ends its connections.
func (p *Proxy) Close() error { return p.server.Close() }

// failAsNetwork does to the connection what err says happened to it.
func failAsNetwork(w http.ResponseWriter, r *http.Request, err error) {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		writeError(w, r, apierrors.NewRequestEntityTooLargeError(err.Error()))
	case errors.Is(err, context.DeadlineExceeded):
		select {
		case <-r.Context().Done():
		case <-time.After(serverTimeout):
			writeError(w, r, timeoutError(Fault{}, Call{}))
		}
	case errors.Is(err, syscall.ECONNRESET):
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		tcp := conn.(*tls.Conn).NetConn().(*net.TCPConn)
		_ = tcp.SetLinger(0) // without it the client sees a clean end instead
		tcp.Close()
	default:
		writeError(w, r, apierrors.NewInternalError(err))
	}
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	resp, err := (&roundTrip{req: r}).finish(err)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", resp.Header.Get("Content-Type"))
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(w, resp.Body) // the client may have gone
}

func loopbackCertificate() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:        true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "seatrial proxy"
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
