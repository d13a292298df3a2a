package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/seatrial-dev/seatrial/internal/cli/conform"
	"github.com/seatrial-dev/seatrial/internal/cli/project"
	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/engine/manual"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// checkFailed is the exit status of conform when the operator is at fault.
const checkFailed = 1

const realClockOffer = "with --real-clock, the operator is built as it is and runs as a program of its own, " +
	"which allows fewer runs"

func newConform() *cobra.Command {
	var flags conformFlags
	cmd := &cobra.Command{
		Use:   "conform [flags] [-- OPERATOR...]",
		Short: "Check an operator against the conformance catalogue",
		Long: `Run the operator against a fresh cluster for each run, create, edit and delete a
sample object, fail the operator's calls, kill it, and check that it recovers.

With no OPERATOR, it judges the Go operator in the current folder: it finds the main
package, the manifests and the samples, and runs main on a virtual clock. With --main,
the words after -- take the place of the arguments in the operator's Deployment.

OPERATOR is any program, and runs on the real clock. It gets KUBECONFIG. In its
arguments {kubeconfig}, {webhook-certs} and {webhook-port} are replaced.

The exit status is 0 if it passed, 1 if a check failed, and 2 if there is no verdict.`,
		Example: `  # In a Kubebuilder or Operator SDK project:
  seatrial conform

  # A Go operator with another layout, and reports for CI:
  seatrial conform --main ./cmd/operator --install charts/operator --object examples/app.yaml \
    --junit report.xml --sarif findings.sarif

  # An operator in another language, with a scenario of your own:
  seatrial conform --install deploy --object app.yaml --scenario scale.yaml -- python operator.py`,
		RunE: func(cmd *cobra.Command, words []string) error {
			ctx, cancel := signal.NotifyContext(cmd.Context(), conform.EndSignals...)
			defer cancel()
			results, err := flags.run(ctx, cmd, words)
			if _, unfit := errors.AsType[project.UnfitError](err); unfit {
				err = fmt.Errorf("the operator cannot run on the virtual clock: %w\nseatrial: %s", err, realClockOffer)
			}
			if err != nil {
				return errors.Join(fmt.Errorf("%w\n  %s", err, manual.SeeTroubleshooting),
					flags.save(conform.CouldNotStart(err)))
			}
			results.Print(cmd.OutOrStdout())
			switch err := flags.save(results); results.Status() {
			case engine.Failed:
				return &exitError{checkFailed, err}
			case engine.Passed:
				return err
			default:
				if ctx.Err() == nil && slices.ContainsFunc(results, conform.Result.Bad) {
					flags.advise(cmd, results)
				}
				return &exitError{couldNotRun, err}
			}
		},
	}
	flags.register(cmd)
	return cmd
}

func (f *conformFlags) run(ctx context.Context, cmd *cobra.Command, words []string) (_ conform.Results, err error) {
	if f.job.Dir, err = os.MkdirTemp("", "seatrial-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(f.job.Dir)
	f.job.Flags, f.job.Words = repeated(cmd.Flags()), words
	if f.job.KeepLog = f.log != ""; f.job.KeepLog {
		log, errLog := os.OpenFile(f.log, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if errLog != nil {
			return nil, errLog
		}
		defer func() { err = errors.Join(err, f.job.WriteLog(log), log.Close()) }()
	}
	command, err := f.prepare(ctx, cmd, words)
	if err != nil {
		return nil, err
	}
	return f.job.Run(ctx, command, cmd.ErrOrStderr())
}

// advise says what may help after a run without a verdict.
func (f *conformFlags) advise(cmd *cobra.Command, results conform.Results) {
	if f.log == "" {
		cmd.PrintErrln("seatrial: --operator-log FILE keeps the operator's own output")
	}
	named := slices.ContainsFunc(f.job.Words, func(word string) bool { return strings.Contains(word, "{kubeconfig}") })
	switch {
	case f.job.Operator == nil:
		cmd.PrintErrln("seatrial: on the virtual clock, main is called many times in one process, "+
			"and can wait for nothing outside it;", realClockOffer)
	case !named && strings.Contains(results[0].Text, trace.ErrBroken.Error()) &&
		!strings.Contains(results[0].Text, "did not list"):
		cmd.PrintErrln("seatrial: if the operator does not read KUBECONFIG, give it the path in an argument, " +
			"as in --kubeconfig={kubeconfig}")
	}
}

// save writes the reports that were asked for.
func (f *conformFlags) save(results conform.Results) (errs error) {
	sarif := func() ([]byte, error) { return results.SARIF(f.sources()) }
	for _, output := range []struct {
		file   string
		render func() ([]byte, error)
	}{
		{f.junit, results.JUnit}, {f.json, results.JSON}, {f.html, results.HTML},
		{f.sarif, sarif}, {f.summary, results.Markdown},
	} {
		if output.file != "" {
			data, err := output.render()
			if err == nil {
				err = trace.WriteWhole(output.file, data)
			}
			errs = errors.Join(errs, err)
		}
	}
	return errs
}

// sources takes the root of the repository to be the nearest folder with .git, or else the current one.
func (f *conformFlags) sources() (s conform.Sources) {
	if files := slices.Concat(f.job.Inputs.Objects, f.job.Inputs.Scenarios); len(files) > 0 {
		s.Fallback = files[0]
	}
	s.Root, _ = os.Getwd() // without it, findings have no place
	for dir := s.Root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			s.Root = dir
			break
		}
	}
	return s
}

// workIfAsked does not return in a process that conform has started to run its cases.
func workIfAsked() {
	switch job, err := conform.ReadJob(); {
	case err == nil:
		os.Exit(job.Work(job.Program))
	case !errors.Is(err, conform.ErrNoJob):
		fmt.Fprintln(os.Stderr, "seatrial:", err)
		os.Exit(couldNotRun)
	}
}
