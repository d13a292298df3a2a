package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	_ "github.com/seatrial-dev/seatrial/fixtures/envtest"  // for --backend
	_ "github.com/seatrial-dev/seatrial/fixtures/existing" // for --backend
	_ "github.com/seatrial-dev/seatrial/fixtures/kind"     // for --backend
	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/cli/conform"
	"github.com/seatrial-dev/seatrial/internal/cli/install"
)

type conformFlags struct {
	job     conform.Job
	install install.Options
	main    string
	env     []string
	// realClock has a Go operator built as it is, and run like any other program.
	realClock                              bool
	webhookPort                            int
	junit, json, html, sarif, summary, log string
}

func (f *conformFlags) register(cmd *cobra.Command) {
	flags, cluster, search := cmd.Flags(), &f.job.Cluster, &f.job.Search
	flags.SortFlags = false
	flags.SetInterspersed(false)

	f.registerProject(flags)
	flags.StringArrayVar(&f.env, "env", nil, "give the operator the variable `NAME=VALUE` (repeatable)")
	flags.BoolVar(&f.realClock, "real-clock", false,
		"build a Go operator as it is, and run it on the real clock like any other program")
	flags.StringArrayVar(&cluster.CRDs, "crds", nil,
		"install the CustomResourceDefinitions in this file or folder `PATH` (repeatable)")
	flags.StringArrayVar(&f.job.Inputs.Updates, "update", nil,
		"then change it to the object, or by the merge patch, in `FILE` (repeatable)")
	flags.StringArrayVar(&f.job.Inputs.Prerequisites, "prerequisites", nil,
		"start with the objects in this file or folder `PATH` (repeatable)")
	flags.StringArrayVar(&f.job.Inputs.Scenarios, "scenario", nil, "also run the scenario in `FILE` (repeatable)")
	flags.StringArrayVar(&f.job.Inputs.Waivers, "waivers", nil, "accept what the waivers in `FILE` name (repeatable)")
	flags.StringArrayVar(&cluster.RBAC, "rbac", nil,
		"give the operator only the roles in this file or folder `PATH` (repeatable)")
	flags.StringArrayVar(&cluster.Webhooks, "webhooks", nil,
		"install the webhook configurations in this file or folder `PATH` (repeatable)")
	flags.IntVar(&f.webhookPort, "webhook-port", 0,
		"the `PORT` of the operator's webhooks (default 9443, or a free one for {webhook-port})")
	flags.StringVar(&cluster.Backend, "backend", "",
		"the cluster: sim, envtest, kind or existing `NAME` (default $SEATRIAL_BACKEND, or sim)")
	flags.BoolVar(&cluster.Workloads, "workloads", true, "run stand-ins for the workload controllers and the kubelet")
	registerJobs(cmd, &cluster.JobsSucceed)

	flags.StringArrayVar(&f.job.Inputs.Only, "case", nil, "run only the cases whose name fits `PATTERN` (repeatable)")
	flags.StringArrayVar(&f.job.Inputs.Skip, "skip", nil, "leave out the cases whose name fits `PATTERN` (repeatable)")
	flags.DurationVar(&f.job.Horizon, "horizon", 0,
		"how long nothing must change for the operator to be at rest (default 20m on the virtual clock, "+
			"2s on the real one, 3s on a real cluster)")
	flags.DurationVar(&f.job.StartTimeout, "start-timeout", 0,
		"how long the operator may take to begin watching its kinds (default 10s)")
	flags.DurationVar(&f.job.RetryWait, "retry-wait", 0,
		"on the real clock, how long after a fault the operator may wait before it tries again (default 75s)")
	flags.IntVar(&search.Processes, "processes", 0,
		"run `N` cases at once (default one for each core, and at least 8 on the real clock)")
	flags.IntVar(&search.Runs, "runs", 0, "make `N` runs in each search for faults")
	flags.DurationVar(&search.Duration, "duration", 0, "end each search for faults after this long")
	flags.Uint64Var(&search.Seed, "seed", 0, "the `SEED` of the search (default 1)")
	flags.StringArrayVar(&search.Without, "without", nil,
		"leave the `MOVE` out of each search for faults, as in timeout-stored-later (repeatable)")
	flags.StringSliceVar(&search.Derive, "derive", nil,
		"have the case derived play only these `KINDS` of story, or with off none")
	flags.StringArrayVar(&search.Exclude, "exclude", nil,
		"have derived stories leave the `FIELD` alone, as in spec.mode (repeatable)")
	flags.StringVar(&f.job.Earlier, "upgrade-from", "",
		"add the case upgrade, which starts with this earlier version of the operator's `BINARY`")
	flags.DurationVar(&f.job.Overlap, "upgrade-overlap", 0, "in that case, run both versions for this long")
	flags.BoolVar(&search.StopAtFirst, "stop-at-first", false,
		"end each search for faults at its first finding that fails")
	flags.BoolVar(&search.Strict, "strict", false, "let advice fail too")
	flags.BoolVar(&search.Accept, "accept", false,
		"add the present findings to accepted.yaml in the folder of replay files, after which they no longer fail")
	flags.StringVar(&search.Shard, "shard", "", "make only part `i/n` of each search for faults, with i counted from 0")
	flags.StringVar(&search.Results, "results", "",
		"write the result of each search for faults into `FOLDER`, for the command merge")
	flags.StringVar(&search.Dir, "replay-dir", "", "keep replay files in `FOLDER` (default testdata/seatrial)")
	flags.StringVar(&search.Replay, "replay", "", "run the replay `FILE` of one failure")

	flags.StringVar(&f.junit, "junit", "", "write a JUnit report to `FILE`")
	flags.StringVar(&f.json, "json", "", "write a JSON report to `FILE`")
	flags.StringVar(&f.html, "html", "", "write an HTML page to `FILE`")
	flags.StringVar(&f.sarif, "sarif", "", "write the findings as SARIF to `FILE`")
	flags.StringVar(&f.summary, "summary", "", "write a summary in Markdown to `FILE`")
	flags.StringVar(&f.log, "operator-log", "", "write the operator's output, as it is, to `FILE`")

	cases := conform.CaseNames()
	for name, choices := range map[string][]string{
		"case": cases, "skip": cases, "backend": {backend.Sim, backend.Envtest, backend.Kind, backend.Existing},
	} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name,
			cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	}
}

// registerProject adds the flags that name the parts of a project.
func (f *conformFlags) registerProject(flags *pflag.FlagSet) {
	flags.StringVar(&f.main, "main", "", "the main `PACKAGE` of a Go operator (default: found in the current folder)")
	flags.StringArrayVar(&f.install.Paths, "install", nil,
		"what the operator ships: the `PATH` of a file, a folder, a kustomization or a Helm chart, "+
			"or - for standard input (repeatable)")
	flags.StringArrayVar(&f.install.Values, "values", nil, "render a Helm chart with the values in `FILE` (repeatable)")
	flags.StringVar(&f.install.Deployment, "deployment", "",
		"the `NAME` of the operator's own Deployment, if several could be")
	flags.StringArrayVar(&f.job.Inputs.Objects, "object", nil,
		"run the catalogue on the sample object in `FILE` (repeatable, once for each kind)")
	flags.StringVarP(&f.job.Inputs.Namespace, "namespace", "n", "", "put objects that have no namespace in `NAME`")
}

// notRepeated are the flags that choose cases or name outputs, which a rerun must not overwrite.
var notRepeated = []string{
	"case", "skip", "replay", "junit", "json", "html", "sarif", "summary", "operator-log", "accept", "shard", "results",
}

// repeated returns the flags that the command to repeat one case needs.
func repeated(flags *pflag.FlagSet) (words []string) {
	flags.Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if name, _, _ := strings.Cut(value, "="); f.Name == "env" { // the value may be a secret
				value = name + "=..."
			}
			if !slices.Contains(notRepeated, f.Name) {
				words = append(words, "--"+f.Name+"="+value)
			}
		}
	})
	return words
}
