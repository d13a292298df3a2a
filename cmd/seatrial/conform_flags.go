package main

import (
	"slices"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"  // for --backend
	_ "github.com/seatrial-dev/seatrial/fixtures/existing" // for --backend
	_ "github.com/seatrial-dev/seatrial/fixtures/kind"     // for --backend
	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/cli/conform"
	"github.com/seatrial-dev/seatrial/internal/engine"
)

type conformFlags struct {
	base                   engine.Spec
	inputs                 conform.Inputs
	webhookPort            int
	junit, json, html, log string
}

func (f *conformFlags) register(cmd *cobra.Command) {
	flags, cluster, search := cmd.Flags(), &f.base.Cluster, &f.base.Search
	flags.SortFlags = false
	flags.SetInterspersed(false)

	flags.StringArrayVar(&cluster.CRDs, "crds", nil, "install the CustomResourceDefinitions in this file or folder `PATH` (repeatable)")
	flags.StringVar(&f.inputs.Object, "object", "", "run the catalogue on the sample object in `FILE`")
	flags.StringArrayVar(&f.inputs.Updates, "update", nil, "then change it to the object, or by the merge patch, in `FILE` (repeatable)")
	flags.StringArrayVar(&f.inputs.Prerequisites, "prerequisites", nil, "start with the objects in this file or folder `PATH` (repeatable)")
	flags.StringArrayVar(&f.inputs.Scenarios, "scenario", nil, "also run the scenario in `FILE` (repeatable)")
	flags.StringArrayVar(&f.inputs.Waivers, "waivers", nil, "accept what the waivers in `FILE` name (repeatable)")
	flags.StringVarP(&f.inputs.Namespace, "namespace", "n", "", "put objects that have no namespace in `NAME`")
	flags.StringArrayVar(&cluster.RBAC, "rbac", nil, "give the operator only the roles in this file or folder `PATH` (repeatable)")
	flags.StringArrayVar(&cluster.Webhooks, "webhooks", nil, "install the webhook configurations in this file or folder `PATH` (repeatable)")
	flags.IntVar(&f.webhookPort, "webhook-port", 0, "the `PORT` of the operator's webhooks (default 9443, or a free one for {webhook-port})")
	flags.StringVar(&cluster.Backend, "backend", "", "the cluster: sim, envtest, kind or existing `NAME` (default $SEATRIAL_BACKEND, or sim)")
	flags.BoolVar(&cluster.Workloads, "workloads", true, "run stand-ins for the workload controllers and the kubelet")
	registerJobs(cmd, &cluster.JobsSucceed)

	flags.StringArrayVar(&f.inputs.Only, "case", nil, "run only the cases whose name fits `PATTERN` (repeatable)")
	flags.StringArrayVar(&f.inputs.Skip, "skip", nil, "leave out the cases whose name fits `PATTERN` (repeatable)")
	flags.DurationVar(&f.base.Horizon, "horizon", 0, "how long nothing must change for the operator to be at rest (default 2s, or 3s on a real cluster)")
	flags.DurationVar(&f.base.StallTimeout, "start-timeout", 0, "how long the operator may take to connect (default 10s)")
	flags.IntVar(&search.Runs, "runs", 0, "make `N` runs in each search for faults")
	flags.DurationVar(&search.Duration, "duration", 0, "end each search for faults after this long")
	flags.Uint64Var(&search.Seed, "seed", 0, "the `SEED` of the search (default 1)")
	flags.StringArrayVar(&search.Without, "without", nil, "leave the `MOVE` out of each search for faults, as in timeout-stored-later (repeatable)")
	flags.BoolVar(&search.StopAtFirst, "stop-at-first", false, "end each search for faults at its first finding that fails")
	flags.BoolVar(&search.Strict, "strict", false, "let advice fail too")
	flags.BoolVar(&search.Accept, "accept", false, "add the present findings to accepted.yaml in the folder of replay files, after which they no longer fail")
	flags.StringVar(&search.Shard, "shard", "", "make only part `i/n` of each search for faults, with i counted from 0")
	flags.StringVar(&search.Results, "results", "", "write the result of each search for faults into `FOLDER`, for the command merge")
	flags.StringVar(&search.Dir, "replay-dir", "", "keep replay files in `FOLDER` (default testdata/seatrial)")
	flags.StringVar(&search.Replay, "replay", "", "run the replay `FILE` of one failure")

	flags.StringVar(&f.junit, "junit", "", "write a JUnit report to `FILE`")
	flags.StringVar(&f.json, "json", "", "write a JSON report to `FILE`")
	flags.StringVar(&f.html, "html", "", "write an HTML page to `FILE`")
	flags.StringVar(&f.log, "operator-log", "", "write the operator's output, as it is, to `FILE`")

	var cases []string
	for _, c := range engine.Catalogue(engine.Spec{}, nil) {
		cases = append(cases, c.Name)
	}
	for name, choices := range map[string][]string{"case": cases, "skip": cases, "backend": {backend.Sim, backend.Envtest, backend.Kind, backend.Existing}} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	}
}

// notRepeated are the flags that choose cases or name outputs, which a rerun must not overwrite.
var notRepeated = []string{"case", "skip", "replay", "junit", "json", "html", "operator-log", "accept", "shard", "results"}

// rerun returns a function that gives the command to repeat one case.
func rerun(flags *pflag.FlagSet, operator []string) func(name, replayFile string) string {
	shared := []string{"seatrial", "conform"}
	flags.Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if !slices.Contains(notRepeated, f.Name) {
				shared = append(shared, "--"+f.Name+"="+value)
			}
		}
	})
	return func(name, replayFile string) string {
		own := []string{"--case=" + name}
		if replayFile != "" {
			own = append(own, "--replay="+replayFile)
		}
		return shellescape.QuoteCommand(slices.Concat(shared, own, []string{"--"}, operator))
	}
}
