package dropin

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/seatrial-dev/seatrial/internal/backend/controlplane"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/kube/loopback"
)

// A Host serves the clusters of a child's Environments.
type Host struct {
	// Env is what the child needs in its environment.
	Env []string

	socket *loopback.Server
	open   Opener
}

// An Opener returns the running cluster for one Environment, and a function to call when that has stopped.
type Opener func() (cluster *memory.Cluster, stop func(), err error)

// NewHost starts listening, and keeps a file in dir.
func NewHost(dir string, open Opener) (_ *Host, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	address := filepath.Join(dir, "host")
	h := &Host{open: open, Env: []string{
		"TEST_ASSET_ETCD=" + self, "TEST_ASSET_KUBE_APISERVER=" + self, controlplane.DropInVariable + "=" + address,
	}}
	if h.socket, err = loopback.Serve(http.HandlerFunc(h.attend), nil); err != nil {
		return nil, err
	}
	if err := h.socket.WriteKubeconfig(address, ""); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// Close ends the clusters, and with them the programs that envtest started.
func (h *Host) Close() error { return h.socket.Close() }

// attend serves what one program stands for, as long as that program lives.
func (h *Host) attend(w http.ResponseWriter, r *http.Request) {
	var flags arguments
	body, err := io.ReadAll(r.Body) // Only after the body does the server notice a client that goes.
	if err == nil {
		err = json.Unmarshal(body, &flags)
	}
	if err == nil {
		err = h.serve(flags, r.Context().Done())
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (h *Host) serve(flags arguments, done <-chan struct{}) error {
	server := &http.Server{ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	if flags[etcdFlag] != "" {
		address, err := url.Parse(flags[etcdFlag])
		if err != nil {
			return err
		}
		// envtest asks etcd only whether it is healthy.
		server.Handler = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		return listen(server, address.Hostname(), address.Port(), done)
	}
	var err error
	if server.TLSConfig, err = flags.certificates(); err != nil {
		return fmt.Errorf("reading envtest's certificates: %w", err)
	}
	cluster, stop, err := h.open()
	if err != nil {
		return err
	}
	defer stop()
	server.Handler = authenticating(cluster)
	return listen(server, flags["bind-address"], flags["secure-port"], done)
}

func (flags arguments) certificates() (*tls.Config, error) {
	own, err := tls.LoadX509KeyPair(
		cmp.Or(flags["tls-cert-file"], filepath.Join(flags["cert-dir"], "apiserver.crt")),
		cmp.Or(flags["tls-private-key-file"], filepath.Join(flags["cert-dir"], "apiserver.key")))
	if err != nil {
		return nil, err
	}
	clients, err := cert.NewPool(flags["client-ca-file"])
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		Certificates: []tls.Certificate{own}, ClientCAs: clients, ClientAuth: tls.VerifyClientCertIfGiven,
	}, nil
}

// listen serves until done is closed, and only to this machine.
func listen(server *http.Server, host, port string, done <-chan struct{}) error {
	if !net.ParseIP(host).IsLoopback() {
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return err
	}
	if server.TLSConfig != nil {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	go func() { _ = server.Serve(listener) }() // ends with Close
	<-done
	return server.Close()
}

// authenticating admits the users of envtest's certificates, the cluster's own tokens, and anybody's health checks.
func authenticating(cluster *memory.Cluster) http.Handler {
	api := cluster.Handler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch {
		case len(r.TLS.VerifiedChains) > 0:
			subject := r.TLS.VerifiedChains[0][0].Subject
			r.Header.Del("Authorization")
			r = r.WithContext(apiserver.WithUser(r.Context(), subject.CommonName, subject.Organization))
		case cluster.Issued(token):
		case !slices.Contains([]string{"/healthz", "/livez", "/readyz"}, r.URL.Path):
			loopback.Refuse(w)
			return
		}
		api.ServeHTTP(w, r)
	})
}
