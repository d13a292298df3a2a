package faults

import (
	"net/http"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Client wraps any controller-runtime client, the fake one included. Watch
// fails on the result if c cannot watch.
func (in *Injector) Client(c client.Client) client.WithWatch { return in.core.Client(c) }

// Clientset adds reactors to a fake of k8s.io/client-go/testing, as in
// Clientset(&clientset.Fake). Reactors prepended later come before the rules.
func (in *Injector) Clientset(fake *clienttesting.Fake) { in.core.Reactors(fake) }

// Config returns a copy of config whose requests go through the injector, for a
// manager or any other client. Discovery gets no faults, and watches use JSON.
func (in *Injector) Config(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(in.Transport)
	return config
}

// Transport wraps the transport of a client of the API server.
func (in *Injector) Transport(next http.RoundTripper) http.RoundTripper {
	return in.core.Transport(next)
}

// Proxy is a loopback address at which other processes reach a cluster through
// an injector. It takes only the credentials given here.
type Proxy struct {
	// Kubeconfig is the name of a file to hand to a process as KUBECONFIG.
	Kubeconfig string
	// Config holds the same address and credentials.
	Config *rest.Config
}

// Proxy starts a proxy to the cluster of config, which lasts until the test ends.
func (in *Injector) Proxy(config *rest.Config) Proxy {
	in.t.Helper()
	must := func(err error) {
		in.t.Helper()
		if err != nil {
			in.t.Fatalf("seatrial: %v", err)
		}
	}
	proxy, err := inject.NewProxy(config, in.Transport)
	must(err)
	in.t.Cleanup(func() { proxy.Close() })
	dir, err := os.MkdirTemp("", "seatrial-proxy-")
	must(err)
	in.t.Cleanup(func() { os.RemoveAll(dir) })
	file := filepath.Join(dir, "kubeconfig")
	must(proxy.WriteKubeconfig(file, ""))
	return Proxy{Kubeconfig: file, Config: proxy.Config()}
}
