// Seatrial runs an in-memory Kubernetes cluster for programs and test suites.
//
// Run "seatrial help" for its commands; docs/command.md describes them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/seatrial-dev/seatrial/internal/cli/dropin"
)

// couldNotRun is the exit status of a command that was misused or could not start.
const couldNotRun = 2

// An exitError ends the program with a particular status. A nil cause prints nothing.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }

func main() {
	log.SetLogger(logr.Discard())
	workIfAsked()
	if dropin.Called(os.Args[1:]) {
		fmt.Fprintln(os.Stderr, "seatrial:", dropin.Play(os.Args[1:]))
		os.Exit(1)
	}
	os.Exit(run(context.Background(), newRoot()))
}

// run executes a command and returns its exit status.
func run(ctx context.Context, root *cobra.Command) int {
	err, status := root.ExecuteContext(ctx), couldNotRun
	if exit, ok := errors.AsType[*exitError](err); ok {
		err, status = exit.cause, exit.status
	} else if err == nil {
		return 0
	}
	if err != nil {
		root.PrintErrln("seatrial:", err)
	}
	return status
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "seatrial",
		Short:         "Test Kubernetes controllers against an in-memory cluster",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("seatrial {{.Version}}\n")
	root.AddCommand(newServe(), newExec(), newConform(), newInit(), newMerge(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "seatrial", root.Version)
			return err
		},
	})
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
