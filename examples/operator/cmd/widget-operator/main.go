// Command widget-operator runs the keeper's sample operator against the cluster
// that KUBECONFIG names.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/seatrial-dev/seatrial/examples/operator"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

func main() {
	flags := flag.NewFlagSet("widget-operator", flag.ExitOnError)
	namespace := flags.String("namespace", "kube-system", "the namespace for records, revisions and classes")
	edge := flags.String("edge-kubeconfig", "", "the kubeconfig of a second cluster, for pages")
	_ = flags.Parse(os.Args[1:]) // exits on error
	if err := run(*namespace, *edge); err != nil {
		fmt.Fprintln(os.Stderr, "widget-operator:", err)
		os.Exit(1)
	}
}

func run(namespace, edgeKubeconfig string) error {
	log.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	if os.Getenv("KUBECONFIG") == "" {
		return errors.New("set KUBECONFIG to the cluster to run against")
	}
	config, err := load(os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	o := operator.Operator{Namespace: namespace}
	if edgeKubeconfig != "" {
		edge, err := load(edgeKubeconfig)
		if err != nil {
			return err
		}
		o.Connector = tracker.Connect(map[string]*rest.Config{operator.Edge: edge})
	}
	mgr, err := manager.New(config, manager.Options{Scheme: sample.Scheme(), Metrics: metrics.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	if err := o.SetupWithManager(mgr); err != nil {
		return err
	}
	return mgr.Start(signals.SetupSignalHandler())
}

// load reads the named kubeconfigs, and falls back on no other cluster.
func load(paths string) (*rest.Config, error) {
	merged, err := (&clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(paths)}).Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*merged, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", paths, err)
	}
	config.QPS = -1 // the server's priority and fairness does the limiting
	return config, nil
}
