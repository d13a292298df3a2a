package main

import (
	"context"
	"fmt"
	"runtime"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const crowd = 100_000

func (l *lab) scale(ctx context.Context) error {
	for _, part := range []struct {
		name string
		run  func(context.Context) error
	}{{"scale memory", heapUse}, {"scale crowd", crowded}} {
		if l.wanted.MatchString(part.name) {
			if err := part.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return nil
}

// heapUse compares a cluster's heap with that of the objects that it returns.
func heapUse(ctx context.Context) error {
	before := liveHeap()
	cluster, stop, err := start()
	if err != nil {
		return err
	}
	defer stop()
	if err := fill(ctx, cluster.Client(), crowd); err != nil {
		return err
	}
	held := liveHeap() - before
	// Decoded objects share no strings with the cluster's, as copies would.
	var list appsv1.DeploymentList
	if err := cluster.Client().List(ctx, &list); err != nil {
		return err
	}
	data, err := list.Marshal()
	if err != nil {
		return err
	}
	list = appsv1.DeploymentList{Items: make([]appsv1.Deployment, 0, crowd)}
	if err := list.Unmarshal(data); err != nil {
		return err
	}
	own := liveHeap() - before - held
	runtime.KeepAlive(list)
	growth := float64(held) / float64(own)
	fmt.Printf("\n%d Deployments take %d MB in a cluster and %d MB by themselves: %.2fx\n",
		crowd, held>>20, own>>20, growth)
	return nil
}

// fill adds Deployments that no workload selects.
func fill(ctx context.Context, c client.Client, n int) error {
	for i := range n {
		d := deployment("default", population+i)
		d.Labels["shard"] = "none"
		if err := c.Create(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

// watching times an update until its event has arrived.
func watching(ctx context.Context, c client.Client, namespace string) (operation, error) {
	d := deployment(namespace, 0)
	if err := c.Create(ctx, d); err != nil {
		return nil, err
	}
	w, err := c.(client.WithWatch).Watch(ctx, &appsv1.DeploymentList{}, client.MatchingLabels(d.Labels))
	if err != nil {
		return nil, err
	}
	<-w.ResultChan()
	return func(i int) error {
		err := update(ctx, c, d, i)
		if err == nil {
			<-w.ResultChan()
		}
		return err
	}, nil
}

// crowded times calls with and without many other objects of their kind in their namespace.
func crowded(ctx context.Context) error {
	table := newTable(fmt.Sprintf("µs a call\talone\tamong %d others\t", crowd))
	for _, row := range []struct {
		name string
		work workload
	}{
		{"update", among(population, deployment, update)},
		{"list 10 by label", among(population, deployment, listShard)}, {"update and its event", watching},
	} {
		var operations []operation
		var stops []func()
		for _, others := range []int{0, crowd} {
			cluster, stop, err := start()
			if err != nil {
				return err
			}
			stops = append(stops, stop)
			if err := fill(ctx, cluster.Client(), others); err != nil {
				return err
			}
			op, err := row.work(ctx, cluster.Client(), "default")
			if err != nil {
				return err
			}
			operations = append(operations, op)
		}
		times, err := measure(operations...)
		for _, stop := range stops {
			stop()
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2fx\n",
			row.name, micros(times[0]), micros(times[1]), float64(times[1])/float64(times[0]))
	}
	return table.Flush()
}
