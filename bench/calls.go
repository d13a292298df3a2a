package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
)

// The columns of the table of calls.
const (
	viaClient = iota
	viaConfig
	viaSocket
	fakeDefault
	fakePlain
	onEnvtest
	columns
)

const population = 1000

// A row is a call, with the fake client that Client is compared with.
type row struct {
	name string
	work workload
	peer int
}

var rows = []row{
	{"create", creating(deployment), fakeDefault},
	{"get into a new object", among(population, deployment, getNew), fakePlain},
	{"get into a used one", among(population, deployment, get), fakePlain},
	{"update", among(population, deployment, update), fakePlain},
	{"status update", among(population, deployment, updateStatus), fakePlain},
	{
		"merge patch", among(population, deployment,
			patching[*appsv1.Deployment](types.MergePatchType, `{"spec":{"replicas":%d}}`)), fakePlain,
	},
	{
		"strategic patch", among(population, deployment,
			patching[*appsv1.Deployment](types.StrategicMergePatchType, `{"spec":{"replicas":%d}}`)), fakePlain,
	},
	{"apply ConfigMap", applying(nil), fakeDefault},
	{"list 1% by label", among(population, deployment, listShard), fakePlain},
	{"list all", among(population, deployment, listAll), fakePlain},
	{"get unstructured", among(population, deployment, getUnstructured), fakePlain},
	{"update unstructured", among(population, asUnstructured(deployment), relabel), fakePlain},
	{"list all metadata", among(population, deployment, listMetadata), fakePlain},
	{"custom create", creating(widget), fakeDefault},
	{"custom get", among(population, widget, get), fakePlain},
	{"custom update", among(population, widget, updateWidget), fakeDefault},
	{"custom status update", among(population, widget, updateWidgetStatus), fakeDefault},
	{
		"custom merge patch", among(population, widget,
			patching[*sample.Widget](types.MergePatchType, `{"spec":{"data":{"round":"%d"}}}`)), fakeDefault,
	},
	{"custom list all", among(population, widget, listWidgets), fakePlain},
	{"500 KB get", among(5, large, get), fakePlain},
	{"500 KB update", among(5, large, updateLarge), fakePlain},
	{
		"500 KB label patch", among(5, large,
			patching[*corev1.ConfigMap](types.MergePatchType, `{"metadata":{"labels":{"round":"%d"}}}`)), fakePlain,
	},
	{"500 KB apply", applying(large("", 0).Data), fakeDefault},
}

// A table prints its rows aligned, and nothing if it has none.
type table struct {
	header string
	rows   bytes.Buffer
}

func newTable(header string) *table { return &table{header: header} }

func (t *table) Write(row []byte) (int, error) { return t.rows.Write(row) }

func (t *table) Flush() error {
	if t.rows.Len() == 0 {
		return nil
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "\n%s\n%s", t.header, &t.rows)
	return out.Flush()
}

func (l *lab) calls(ctx context.Context) error {
	table := newTable("µs a call\tClient()\tConfig()\tsocket\tfake\tplain fake\tenvtest\tClient() is\tthe socket is")
	for i, row := range append(rows, otherKinds()...) {
		if !l.wanted.MatchString(row.name) {
			continue
		}
		times, err := l.time(ctx, row.work, fmt.Sprint("row-", i), !strings.Contains(row.name, "apply"))
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		fmt.Fprint(table, row.name)
		for _, t := range times {
			fmt.Fprint(table, "\t", micros(t))
		}
		peer := map[int]string{fakeDefault: "fake", fakePlain: "plain fake"}[row.peer]
		fmt.Fprintf(table, "\t%s\t%s\n",
			ratio(times[viaClient], times[row.peer], peer), ratio(times[viaSocket], times[onEnvtest], "envtest"))
	}
	return table.Flush()
}

// time runs a workload through every client. The plain fake cannot apply.
func (l *lab) time(ctx context.Context, work workload, namespace string, plain bool) ([]time.Duration, error) {
	clients := [columns]client.Client{viaSocket: l.socket, onEnvtest: l.envtest}
	for _, column := range []int{viaClient, viaConfig} {
		cluster, stop, err := start()
		if err != nil {
			return nil, err
		}
		defer stop()
		if clients[column] = cluster.Client(); column == viaConfig {
			if clients[column], err = connect(cluster.Config()); err != nil {
				return nil, err
			}
		}
	}
	if !*alone {
		if clients[fakeDefault] = defaultFake().Build(); plain {
			clients[fakePlain] = plainFake().Build()
		}
	}
	var operations [columns]operation
	var preparing errgroup.Group
	for column, c := range clients {
		if c == nil {
			continue
		}
		preparing.Go(func() error {
			err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
			if err == nil {
				operations[column], err = work(ctx, c, namespace)
			}
			return err
		})
	}
	if err := preparing.Wait(); err != nil {
		return nil, err
	}
	return measure(operations[:]...)
}

func (l *lab) starts(context.Context) error {
	if !l.wanted.MatchString("start") {
		return nil
	}
	fresh := func(int) error {
		_, stop, err := start()
		if err == nil {
			stop()
		}
		return err
	}
	var served operation
	if *command != "" {
		served = func(int) error {
			_, stop, err := serve()
			if err != nil {
				return err
			}
			return stop()
		}
	}
	times, err := measure(fresh, served)
	if err != nil {
		return err
	}
	table := newTable("start with one CRD\tµs\t")
	fmt.Fprintf(table, "envtest\t%s\t\n", micros(l.envtestStart))
	fmt.Fprintf(table, "a fresh cluster\t%s\t%s\n", micros(times[0]), ratio(times[0], l.envtestStart, "envtest"))
	fmt.Fprintf(table, "seatrial serve\t%s\t%s\n", micros(times[1]), ratio(times[1], l.envtestStart, "envtest"))
	return table.Flush()
}
