// This operator's main does all that cannot be done twice in one process, or on a virtual clock, unless it is rewritten.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/fsnotify/fsnotify"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/testutil/widgets"
)

var (
	root    = &cobra.Command{Use: "operator", SilenceUsage: true}
	manners []string
	starts  int
)

func init() {
	run := &cobra.Command{Use: "run", RunE: func(cmd *cobra.Command, _ []string) error { return operate(cmd.Context()) }}
	run.Flags().StringSliceVar(&manners, "manner", []string{"sound"}, "")
	root.AddCommand(run)
}

func main() {
	flag.Bool("verbose", false, "")
	root.PersistentFlags().Bool("quiet", false, "")
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	http.HandleFunc("/debug", http.NotFound)
	server := &http.Server{Addr: "127.0.0.1:0"}
	go server.ListenAndServe()
	if root.ExecuteContext(ctx) != nil {
		os.Exit(3)
	}
}

// forgetful swallows the errors of its creates.
type forgetful struct{ client.Client }

func (c forgetful) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	_ = c.Client.Create(ctx, obj, opts...) // the bug
	return nil
}

func (c forgetful) Status() client.SubResourceWriter {
	return client.NewDryRunClient(c.Client).Status()
}

// inquisitive asks its Pods how they are, once they are ready.
type inquisitive struct{ client.Client }

func (c inquisitive) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := c.Client.Get(ctx, key, obj, opts...)
	if deployment, ok := obj.(*appsv1.Deployment); ok && deployment.Status.ReadyReplicas > 0 {
		_, err = net.Dial("tcp", key.Name+".invalid:5432")
	}
	return err
}

func operate(ctx context.Context) error {
	if greeting, err := os.ReadFile("/etc/widgets/greeting"); string(greeting) != os.Getenv("GREETING") || len(manners) != 1 {
		log.Fatalf("the greeting is %q (%v), and the manners are %q", greeting, err, manners)
	}
	if starts++; starts > 1 {
		log.Fatal("a variable has outlived its process")
	}
	metrics.Registry.MustRegister(prometheus.NewCounter(prometheus.CounterOpts{Name: "widget_syncs_total"}))
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	if _, err := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces().Get(ctx, "widgets", metav1.GetOptions{}); err != nil {
		return err
	}
	var watcher *certwatcher.CertWatcher
	if watcher, err = certwatcher.New("/certs/tls.crt", "/certs/tls.key"); err != nil {
		return err
	}
	files, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer files.Close()
	first, err := manager.New(config, manager.Options{})
	if err != nil {
		return err
	}
	stopped, stopFirst := context.WithCancel(ctx)
	stopFirst()
	if err := first.Start(stopped); err != nil {
		return err
	}
	mgr, err := manager.New(config, manager.Options{Scheme: sample.Scheme(), LeaderElection: true, LeaderElectionID: "widgets"})
	if err != nil {
		return err
	}
	hooks := mgr.GetWebhookServer().(*webhook.DefaultServer)
	hooks.Register("/validate", &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Allowed("")
	})})
	c := mgr.GetClient()
	switch manners[0] {
	case "forgetful":
		c = forgetful{c}
	case "inquisitive":
		c = inquisitive{c}
	case "broken":
		return fmt.Errorf("the licence has run out")
	}
	return errors.Join(mgr.Add(watcher), (&widgets.Reconciler{Client: c}).SetupWithManager(mgr), mgr.Start(ctx))
}
