// Package loopback serves a Kubernetes API to other processes of this machine:
// on 127.0.0.1 only, over TLS, and to holders of a random token.
package loopback

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

const unauthorized = `{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","message":"Unauthorized","reason":"Unauthorized","code":401}`

// A Server is a listening socket. It speaks HTTP/1.1, where a broken connection ends one call only.
type Server struct {
	server     *http.Server
	url, token string
	ca         []byte
}

// Serve starts serving handler on a free port. A request with the server's own
// token reaches the handler without its Authorization header. One with another
// token reaches it unchanged if known, which may be nil, accepts that token.
func Serve(handler http.Handler, known func(token string) bool) (*Server, error) {
	certificate, err := newCertificate()
	if err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{certificate}})
	if err != nil {
		return nil, err
	}
	s := &Server{
		url: "https://" + listener.Addr().String(), token: rand.Text(),
		ca: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
	}
	s.server = &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); {
			case bearer && subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) == 1:
				r.Header.Del("Authorization")
			case !bearer || known == nil || !known(token):
				Refuse(w)
				return
			}
			handler.ServeHTTP(w, r)
		}),
	}
	go func() { _ = s.server.Serve(listener) }() // ends with Close
	return s, nil
}

// Refuse answers a request that has no valid credential.
func Refuse(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusUnauthorized)
	_, _ = io.WriteString(w, unauthorized) // the client may have gone
}

// Close stops listening and ends every connection.
func (s *Server) Close() error { return s.server.Close() }

// Config returns a new configuration for a client of the server, without rate limiting.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: s.url, BearerToken: s.token, TLSClientConfig: rest.TLSClientConfig{CAData: s.ca}, QPS: -1}
}

func newCertificate() (tls.Certificate, error) {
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
	template.Subject.CommonName = ContextName
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
