package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/kube/heap"
	"github.com/seatrial-dev/seatrial/internal/kube/loopback"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// clusterFlags describe the cluster of serve and exec.
type clusterFlags struct {
	options memory.Options
	objects []string
}

func (f *clusterFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.options.CRDs, "crds", nil,
		"install the CustomResourceDefinitions in this file or folder `PATH` (repeatable)")
	flags.StringArrayVar(&f.objects, "objects", nil, "create the objects in this file or folder `PATH` (repeatable)")
	flags.BoolVar(&f.options.Workloads, "workloads", false,
		"also run stand-ins for the workload controllers and the kubelet")
	flags.BoolVar(&f.options.Bare, "bare", false, "run no controller at all, as envtest does")
	registerJobs(cmd, &f.options.JobsSucceed)
	cmd.MarkFlagsMutuallyExclusive("workloads", "bare")
	cmd.MarkFlagsMutuallyExclusive("jobs", "bare")
}

// jobsFlag is the value of --jobs: whether Jobs succeed by themselves.
type jobsFlag bool

func registerJobs(cmd *cobra.Command, succeed *bool) {
	cmd.Flags().Var((*jobsFlag)(succeed), "jobs",
		"`WHAT` Jobs and other run-once Pods do: run until told otherwise, or succeed, which implies --workloads")
	choices := cobra.FixedCompletions([]string{"run", "succeed"}, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("jobs", choices))
}

func (f *jobsFlag) Type() string { return "string" }

func (f *jobsFlag) String() string {
	if *f {
		return "succeed"
	}
	return "run"
}

func (f *jobsFlag) Set(value string) error {
	if value != "run" && value != "succeed" {
		return errors.New("it must be run or succeed")
	}
	*f = value == "succeed"
	return nil
}

// open starts a new cluster.
func (f *clusterFlags) open() (_ *memory.Cluster, stop func(), err error) {
	options := f.options
	// Suites written for envtest finalize namespaces themselves, and fail if a controller is there first.
	options.Seed, options.NamespaceDelay = rand.Uint64(), time.Second
	options.Workloads = options.Workloads || options.JobsSucceed
	origins := map[client.Object]string{}
	for _, path := range f.objects {
		objects, err := manifest.Read(nil, path)
		if err != nil {
			return nil, nil, err
		}
		for _, obj := range objects {
			options.Objects, origins[obj] = append(options.Objects, obj), path
		}
	}
	cluster, err := memory.New(options)
	if refused, ok := errors.AsType[*memory.LoadError](err); ok {
		return nil, nil, fmt.Errorf("%s: %w", origins[refused.Object], err)
	} else if err != nil {
		return nil, nil, err
	}
	return cluster, cluster.Start(), nil
}

// A served cluster is one on a socket.
type served struct {
	*memory.Cluster
	socket *loopback.Server
	stop   func()
}

// start serves a new cluster.
func (f *clusterFlags) start() (*served, error) {
	cluster, stopCluster, err := f.open()
	if err != nil {
		return nil, err
	}
	socket, err := loopback.Serve(cluster.Handler(), cluster.Issued)
	if err != nil {
		stopCluster()
		return nil, err
	}
	go catalog.MergeSchema() // so that the first write need not wait for it
	release := heap.Reserve()
	return &served{cluster, socket, func() {
		stopCluster()
		socket.Close()
		release()
	}}, nil
}
