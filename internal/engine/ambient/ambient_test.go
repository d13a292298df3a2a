package ambient_test

import (
	"context"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/homedir"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/story"
)

func explore(t *testing.T, realClock bool, process scheduler.Process) engine.Result {
	process.Name = "controller"
	return engine.Explore(t.Context(), engine.Spec{
		Processes: []scheduler.Process{process}, RealClock: realClock, Once: realClock,
		Steps: []story.Draft{
			story.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "input"}}),
		},
		Search: engine.Search{Runs: 30}, Caller: engine.Caller{Unstored: true},
	})
}

// decoy stands for the developer's cluster, in each place where libraries look. It returns the count of requests.
func decoy(t *testing.T) *atomic.Int32 {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(server.Close)
	home := t.TempDir()
	file := filepath.Join(home, ".kube", "config")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"mine": {Server: server.URL}},
		Contexts: map[string]*clientcmdapi.Context{"mine": {Cluster: "mine"}}, CurrentContext: "mine",
	}, file); err != nil {
		t.Fatal(err)
	}
	host, port, _ := strings.Cut(server.Listener.Addr().String(), ":")
	for name, value := range map[string]string{
		"HOME": home, "KUBECONFIG": file, "KUBERNETES_SERVICE_HOST": host,
		"KUBERNETES_SERVICE_PORT": port, "XDG_CACHE_HOME": cache,
	} {
		t.Setenv(name, value)
	}
	before := clientcmd.RecommendedHomeFile
	clientcmd.RecommendedHomeFile = file
	_ = flag.Set("kubeconfig", file)
	t.Cleanup(func() { clientcmd.RecommendedHomeFile, _ = before, flag.Set("kubeconfig", "") })
	return &requests
}

var cache, _ = os.UserCacheDir()

func TestEveryDefaultKubeconfigLeadsToTheRunsCluster(t *testing.T) {
	ways := map[string]func() (*rest.Config, error){
		"controller-runtime": config.GetConfig,
		"default rules": func() (*rest.Config, error) {
			return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
				clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
		},
		"recommended file": func() (*rest.Config, error) {
			return clientcmd.BuildConfigFromFlags("", clientcmd.RecommendedHomeFile)
		},
		"home folder": func() (*rest.Config, error) {
			return clientcmd.BuildConfigFromFlags("", filepath.Join(homedir.HomeDir(), ".kube", "config"))
		},
	}
	for name, load := range ways {
		t.Run(name, func(t *testing.T) {
			requests, environment := decoy(t), os.Environ()
			var reached, failed atomic.Int32
			result := explore(t, false, scheduler.Process{Start: func(ctx context.Context, _ *rest.Config) error {
				if _, err := rest.InClusterConfig(); err != rest.ErrNotInCluster { //nolint:errorlint // it is returned as it is
					t.Errorf("InClusterConfig: %v", err)
				}
				config, err := load()
				if err != nil {
					return err
				}
				go func() {
					for ctx.Err() == nil {
						if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().Get(ctx,
							"default", metav1.GetOptions{}); err == nil {
							reached.Add(1)
							return
						}
						failed.Add(1)
					}
				}()
				return nil
			}})
			if result.Status != engine.Passed || requests.Load() > 0 || reached.Load() == 0 {
				t.Errorf("%d requests reached the decoy, and %d the run's cluster: %s",
					requests.Load(), reached.Load(), result.Text)
			}
			if failed.Load() == 0 {
				t.Error("no call met a fault, so the calls are not scheduled")
			}
			if !slices.Equal(slices.Sorted(slices.Values(environment)), slices.Sorted(slices.Values(os.Environ()))) {
				t.Error("the environment was not restored")
			}
			if config, err := load(); err != nil || config.AuthProvider != nil {
				t.Errorf("afterwards the test gets %v, %v", config, err)
			}
		})
	}
}

func TestAClientOfNoProcessReachesNothing(t *testing.T) {
	requests := decoy(t)
	configs := make(chan *rest.Config, 1)
	explore(t, true, scheduler.Process{Start: func(ctx context.Context, _ *rest.Config) error {
		config := config.GetConfigOrDie()
		configs <- config
		_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().Get(ctx, "default", metav1.GetOptions{})
		if err != nil {
			t.Errorf("on a real clock: %v", err)
		}
		return nil
	}})
	_, err := kubernetes.NewForConfigOrDie(<-configs).CoreV1().Namespaces().Get(t.Context(),
		"default", metav1.GetOptions{})
	if err == nil || !strings.Contains(err.Error(), "serves only the scenario's own processes") || requests.Load() > 0 {
		t.Errorf("got %v, and %d requests reached the decoy", err, requests.Load())
	}
}

func TestMetricsAreRegisteredAtEveryStart(t *testing.T) {
	counter := func(name string) prometheus.Counter { return prometheus.NewCounter(prometheus.CounterOpts{Name: name}) }
	for name, registry := range map[string]func() prometheus.Registerer{
		"controller_runtime": func() prometheus.Registerer { return metrics.Registry },
		"prometheus":         func() prometheus.Registerer { return prometheus.DefaultRegisterer },
	} {
		t.Run(name, func(t *testing.T) {
			shared, global := counter("shared"), counter("global")
			registry().MustRegister(global)
			defer registry().Unregister(global)
			registering := func(collectors func() []prometheus.Collector) engine.Result {
				return explore(t, false,
					scheduler.Process{Replicas: 2, Start: func(ctx context.Context, config *rest.Config) error {
						registry().MustRegister(collectors()...)
						_, _ = kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().Get(ctx,
							"default", metav1.GetOptions{})
						return nil
					}})
			}
			if r := registering(func() []prometheus.Collector {
				return []prometheus.Collector{shared, counter("fresh")}
			}); r.Status != engine.Passed {
				t.Error(r.Text)
			}
			for _, twice := range [][]prometheus.Collector{{shared, shared}, {global}} {
				if r := registering(func() []prometheus.Collector { return twice }); !slices.Contains(r.Checks(),
					"no-panic") {
					t.Errorf("a double registration gave: %s", r.Text)
				}
			}
			if err := registry().Register(shared); err != nil {
				t.Errorf("a later test cannot register what a process did: %v", err)
			}
			registry().Unregister(shared)
		})
	}
}
