package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/pager"
)

// clientGo holds client-go's own clients for the Deployments of one namespace.
type clientGo struct {
	config   *rest.Config
	typed    appsclient.DeploymentInterface
	dynamic  dynamic.ResourceInterface
	metadata metadata.ResourceInterface
}

const watchers = 20

// clientRows lists the calls of client-go. Each gets a Deployment of its own, as last written.
var clientRows = []struct {
	name string
	call func(ctx context.Context, c clientGo, d *appsv1.Deployment, i int) error
}{
	{"clientset get", func(ctx context.Context, c clientGo, d *appsv1.Deployment, _ int) error {
		return errorOf(c.typed.Get(ctx, d.Name, metav1.GetOptions{}))
	}},
	{"clientset update", scaleUp},
	{"clientset list all, 100 a page", func(ctx context.Context, c clientGo, _ *appsv1.Deployment, _ int) error {
		pages := pager.New(func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return c.typed.List(ctx, o)
		})
		return pages.EachListItem(ctx, metav1.ListOptions{Limit: 100}, func(runtime.Object) error { return nil })
	}},
	{fmt.Sprintf("clientset %d watches of 10 updates", watchers), fanOut},
	{"dynamic get", func(ctx context.Context, c clientGo, d *appsv1.Deployment, _ int) error {
		return errorOf(c.dynamic.Get(ctx, d.Name, metav1.GetOptions{}))
	}},
	{"dynamic patch", func(ctx context.Context, c clientGo, d *appsv1.Deployment, i int) error {
		return errorOf(c.dynamic.Patch(ctx, d.Name, types.MergePatchType,
			fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, i), metav1.PatchOptions{}))
	}},
	{"metadata client list all", func(ctx context.Context, c clientGo, _ *appsv1.Deployment, _ int) error {
		return errorOf(c.metadata.List(ctx, metav1.ListOptions{}))
	}},
	{"discovery", func(_ context.Context, c clientGo, _ *appsv1.Deployment, _ int) error {
		return errorOf(restmapper.GetAPIGroupResources(discovery.NewDiscoveryClientForConfigOrDie(c.config)))
	}},
}

func errorOf[T any](_ T, err error) error { return err }

func scaleUp(ctx context.Context, c clientGo, d *appsv1.Deployment, _ int) error {
	*d.Spec.Replicas++
	updated, err := c.typed.Update(ctx, d, metav1.UpdateOptions{})
	if err == nil {
		*d = *updated
	}
	return err
}

// fanOut opens watches, makes updates, and waits until every watch has seen them all.
func fanOut(ctx context.Context, c clientGo, d *appsv1.Deployment, i int) error {
	const updates = 10
	var watches []watch.Interface
	for range watchers {
		w, err := c.typed.Watch(ctx, metav1.ListOptions{ResourceVersion: d.ResourceVersion})
		if err != nil {
			return err
		}
		defer w.Stop()
		watches = append(watches, w)
	}
	for range updates {
		if err := scaleUp(ctx, c, d, i); err != nil {
			return err
		}
		for _, w := range watches {
			if e := <-w.ResultChan(); e.Type != watch.Modified {
				return fmt.Errorf("a watch sent %q: %v", e.Type, e.Object)
			}
		}
	}
	return nil
}

// populate fills a new namespace with Deployments, and returns its clients.
func populate(ctx context.Context, config *rest.Config) (clientGo, error) {
	const namespace = "client-go"
	c, err := connect(config)
	if err == nil {
		err = c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	}
	if err == nil {
		_, err = among(population, deployment, get)(ctx, c, namespace)
	}
	resource := appsv1.SchemeGroupVersion.WithResource("deployments")
	return clientGo{
		config, kubernetes.NewForConfigOrDie(config).AppsV1().Deployments(namespace),
		dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(namespace),
		metadata.NewForConfigOrDie(config).Resource(resource).Namespace(namespace),
	}, err
}

func (l *lab) otherClients(ctx context.Context) error {
	cluster, stop, err := start()
	if err != nil {
		return err
	}
	defer stop()
	configs := [...]*rest.Config{cluster.Config(), l.socketConfig, l.envtestConfig}
	var clients [len(configs)]clientGo
	table := newTable("µs with client-go\tConfig()\tsocket\tenvtest\tConfig() is\tthe socket is")
	for _, row := range clientRows {
		if !l.wanted.MatchString(row.name) {
			continue
		}
		var operations [len(configs)]operation
		for k, config := range configs {
			if config == nil {
				continue
			}
			if clients[k].config == nil {
				if clients[k], err = populate(ctx, config); err != nil {
					return err
				}
			}
			d, err := clients[k].typed.Get(ctx, deployment("", 0).Name, metav1.GetOptions{})
			if err == nil {
				err = scaleUp(ctx, clients[k], d, 0) // so that no other write follows its version
			}
			if err != nil {
				return err
			}
			operations[k] = func(i int) error { return row.call(ctx, clients[k], d, i) }
		}
		times, err := measure(operations[:]...)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", row.name, micros(times[0]), micros(times[1]), micros(times[2]),
			ratio(times[0], times[2], "envtest"), ratio(times[1], times[2], "envtest"))
	}
	return table.Flush()
}
