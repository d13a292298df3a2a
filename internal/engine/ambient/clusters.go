package ambient

import (
	"cmp"
	"fmt"
	"net/http"
	"sync"

	"k8s.io/client-go/rest"
)

// scheme starts the address of a further cluster, whose host is the cluster's name. No other program
// knows the scheme, so such an address never leads to a socket.
//
// The default kubeconfig's auth-provider plugin would not do here: programs that read a kubeconfig from a
// Secret, such as Cluster API, refuse plugins.
const scheme = "seatrial"

// defaultTransport is what client-go uses for a kubeconfig with no TLS options. It is taken before a test can wrap it.
var defaultTransport, _ = http.DefaultTransport.(*http.Transport)

// serveKubeconfigs makes the kubeconfigs of further clusters work from now on.
var serveKubeconfigs = sync.OnceFunc(func() {
	if defaultTransport != nil {
		defaultTransport.RegisterProtocol(scheme, clusterRouter{})
	}
})

// Kubeconfig returns a kubeconfig for the named further cluster. It depends on nothing but the name.
func Kubeconfig(cluster string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: %[1]q
contexts: [{name: %[1]q, context: {cluster: %[1]q, user: %[1]q}}]
clusters: [{name: %[1]q, cluster: {server: %[2]q}}]
users: [{name: %[1]q, user: {}}]
`, cluster, scheme+"://"+cluster)
}

// ClusterConfig returns a config for the named further cluster.
func ClusterConfig(cluster string) *rest.Config {
	return &rest.Config{Host: scheme + "://" + cluster, QPS: -1, Transport: clusterRouter{current()}}
}

// A clusterRouter sends each request to a further cluster, through the transport of the process that makes it.
type clusterRouter struct {
	// maker made the config, and may be nil. It stands in where a goroutine has no process, as that of a timer.
	maker *Process
}

func (r clusterRouter) RoundTrip(req *http.Request) (*http.Response, error) {
	process := cmp.Or(current(), r.maker)
	if process == nil {
		return nil,
			fmt.Errorf("the config of cluster %q serves only the goroutines of a running scenario's controllers; "+
				"a step reaches the cluster with scenarios.In", req.URL.Host)
	}
	transport, err := process.Further(req.URL.Host)
	if err != nil {
		return nil, err
	}
	return transport.RoundTrip(req)
}
