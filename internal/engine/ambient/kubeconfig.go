package ambient

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/seatrial-dev/seatrial/internal/engine/bubble"
	"github.com/seatrial-dev/seatrial/internal/kube/isolate"
)

// kubeconfig names a port on which nothing can listen. Its plugin, which only this
// binary has, takes the place of the transport, so another program reaches nothing with it.
const kubeconfig = `apiVersion: v1
kind: Config
current-context: seatrial
contexts: [{name: seatrial, context: {cluster: seatrial, user: seatrial}}]
clusters: [{name: seatrial, cluster: {server: "https://127.0.0.1:0"}}]
users: [{name: seatrial, user: {auth-provider: {name: seatrial}}}]
`

// Home returns a home whose kubeconfig leads a process under test to its run's cluster, and anything else nowhere.
// It is made once and stays, because a parallel test may have taken a path from it.
var Home = sync.OnceValues(func() (isolate.Home, error) {
	if err := rest.RegisterAuthProviderPlugin("seatrial", newPlugin); err != nil {
		return "", err
	}
	if cache, err := os.UserCacheDir(); err == nil {
		if h := isolate.Home(filepath.Join(cache, "seatrial", "home")); furnish(h) == nil {
			return h, nil
		}
	}
	dir, err := os.MkdirTemp("", "seatrial-home-") // a user in CI may have no cache
	if err != nil {
		return "", err
	}
	return isolate.Home(dir), furnish(isolate.Home(dir))
})

// furnish may be called by several programs at once.
func furnish(h isolate.Home) error {
	if err := h.Make(); err != nil {
		return err
	}
	draft := fmt.Sprint(h.Kubeconfig(), os.Getpid())
	if err := os.WriteFile(draft, []byte(kubeconfig), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, h.Kubeconfig())
}

// redirectKubeconfig points each place where libraries look for a cluster at our kubeconfig.
func redirectKubeconfig() (restore func(), err error) {
	h, err := Home()
	if err != nil {
		return nil, fmt.Errorf("making the kubeconfig that keeps the code under test from your own clusters: %w", err)
	}
	leaveHome := h.Enter()
	file, dir := clientcmd.RecommendedHomeFile, clientcmd.RecommendedConfigDir
	bubble.Replace(&clientcmd.RecommendedHomeFile, h.Kubeconfig())
	bubble.Replace(&clientcmd.RecommendedConfigDir, filepath.Dir(h.Kubeconfig()))
	restoreFlag := func() {}
	if f := flag.Lookup(config.KubeconfigFlagName); f != nil && f.Value.String() != "" {
		given := f.Value.String()
		_ = f.Value.Set(h.Kubeconfig()) // it takes any text
		restoreFlag = func() { _ = f.Value.Set(given) }
	}
	return func() {
		restoreFlag()
		bubble.Replace(&clientcmd.RecommendedHomeFile, file)
		bubble.Replace(&clientcmd.RecommendedConfigDir, dir)
		leaveHome()
	}, nil
}

// A plugin sends each request through the transport of the process that makes it.
type plugin struct {
	// maker made the client. It stands in where a goroutine has no process, as that of a timer.
	maker *Process
}

func newPlugin(string, map[string]string, rest.AuthProviderConfigPersister) (rest.AuthProvider, error) {
	return plugin{current()}, nil
}

func (p plugin) WrapTransport(http.RoundTripper) http.RoundTripper { return p }
func (plugin) Login() error                                        { return nil }

var errNoProcess = errors.New("this client was made from the default kubeconfig while a Seatrial scenario was running, " +
	"and that kubeconfig serves only the scenario's own processes; give the client a kubeconfig by name")

func (p plugin) RoundTrip(req *http.Request) (*http.Response, error) {
	process := cmp.Or(current(), p.maker)
	if process == nil {
		return nil, errNoProcess
	}
	server, _, err := rest.DefaultServerUrlFor(&rest.Config{Host: process.Host})
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	if req.URL, err = url.Parse(server.JoinPath(req.URL.EscapedPath()).String() + "?" + req.URL.RawQuery); err != nil {
		return nil, err
	}
	req.Host = ""
	return process.Transport.RoundTrip(req)
}
