package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/seatrial-dev/seatrial/internal/cli/conform"
	"github.com/seatrial-dev/seatrial/internal/cli/operator"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// checkFailed is the exit status of conform when the operator is at fault.
const checkFailed = 1

func newConform() *cobra.Command {
	var flags conformFlags
	cmd := &cobra.Command{
		Use:   "conform --crds PATH --object FILE [flags] -- OPERATOR...",
		Short: "Check an operator's binary against the conformance catalogue",
		Long: `Run OPERATOR against a fresh cluster for each run, create, edit and delete the
sample object, fail the operator's calls, kill it, and check that it recovers.

OPERATOR gets KUBECONFIG. In its arguments {kubeconfig}, {webhook-certs} and
{webhook-port} are replaced.

The exit status is 0 if it passed, 1 if a check failed, and 2 if there is no verdict.`,
		Example: `  seatrial conform --crds config/crd/bases --object config/samples/app.yaml -- bin/manager

  # With an update, its own roles and webhooks, and a report for CI:
  seatrial conform --crds config/crd/bases --object app.yaml --update bigger.yaml \
    --rbac config/rbac --webhooks config/webhook/manifests.yaml --junit report.xml -- bin/manager

  # A scenario of your own:
  seatrial conform --crds crds --scenario scale.yaml -- python operator.py`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("conform needs the operator's command: seatrial conform --crds PATH --object FILE -- OPERATOR")
			}
			ctx, cancel := signal.NotifyContext(cmd.Context(), endSignals...)
			defer cancel()
			results, err := flags.run(ctx, cmd, args)
			if err != nil {
				return errors.Join(err, flags.save(conform.CouldNotStart(err)))
			}
			results.Print(cmd.OutOrStdout())
			switch err := flags.save(results); results.Status() {
			case engine.Failed:
				return &exitError{checkFailed, err}
			case engine.Passed:
				return err
			default:
				if flags.log == "" && ctx.Err() == nil && slices.ContainsFunc(results, conform.Result.Bad) {
					cmd.PrintErrln("seatrial: --operator-log FILE keeps the operator's own output")
				}
				named := slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "{kubeconfig}") })
				if !named && len(results) > 0 && strings.Contains(results[0].Text, trace.ErrBroken.Error()) {
					cmd.PrintErrln("seatrial: if the operator does not read KUBECONFIG, give it the path in an argument, as in --kubeconfig={kubeconfig}")
				}
				return &exitError{couldNotRun, err}
			}
		},
	}
	flags.register(cmd)
	return cmd
}

func (f *conformFlags) run(ctx context.Context, cmd *cobra.Command, command []string) (conform.Results, error) {
	options := operator.Options{Command: command, Namespace: f.inputs.Namespace, Webhooks: len(f.base.Cluster.Webhooks) > 0, WebhookPort: f.webhookPort}
	if f.log != "" {
		log, err := os.OpenFile(f.log, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return nil, err
		}
		defer log.Close()
		options.Log = log
	}
	op, err := operator.New(options)
	if err != nil {
		return nil, err
	}
	defer op.Close()
	base := f.base
	base.Processes, base.Webhooks, base.RealClock = []scheduler.Process{{Name: "controller", Start: op.Start}}, op.Webhooks(), true
	cases, err := conform.Plan(base, f.inputs)
	if err != nil {
		return nil, err
	}
	return conform.Runner{Command: rerun(cmd.Flags(), command), Progress: cmd.ErrOrStderr()}.Run(ctx, cases), nil
}

// save writes the reports that were asked for.
func (f *conformFlags) save(results conform.Results) (errs error) {
	for _, report := range []struct {
		file   string
		render func() ([]byte, error)
	}{{f.junit, results.JUnit}, {f.json, results.JSON}, {f.html, results.HTML}} {
		if report.file != "" {
			data, err := report.render()
			if err == nil {
				err = trace.WriteWhole(report.file, data)
			}
			errs = errors.Join(errs, err)
		}
	}
	return errs
}
