package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
)

// The exit statuses that shells give to a command that did not run or did not exit.
const (
	notExecutable = 126
	notFound      = 127
	signalled     = 128
)

func newExec() *cobra.Command {
	var flags clusterFlags
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND...",
		Short: "Run a command against a fresh cluster",
		Long: `Run COMMAND with KUBECONFIG naming a fresh cluster and USE_EXISTING_CLUSTER=true,
which makes an envtest suite use it. Exit as COMMAND does.`,
		Example: "  go test -exec 'seatrial exec --' ./...",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("exec needs a command: seatrial exec -- COMMAND")
			}
			signals := make(chan os.Signal, len(endSignals))
			signal.Notify(signals, endSignals...)
			defer signal.Stop(signals)
			dir, err := os.MkdirTemp("", "seatrial-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			kubeconfig := filepath.Join(dir, "kubeconfig")
			_, stop, err := flags.start(kubeconfig)
			if err != nil {
				return err
			}
			defer stop()
			child := exec.Command(args[0], args[1:]...)
			child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			child.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "USE_EXISTING_CLUSTER=true", "KUBECACHEDIR="+filepath.Join(dir, "cache"))
			return supervise(child, signals)
		},
	}
	flags.register(cmd)
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// supervise runs a child, passes signals on to it, and returns its failure as an exit status.
func supervise(child *exec.Cmd, signals <-chan os.Signal) error {
	if err := child.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &exitError{notFound, err}
	} else if err != nil {
		return &exitError{notExecutable, err}
	}
	done := make(chan error, 1)
	go func() { done <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			_ = child.Process.Signal(received) // it has just ended, or shares a Windows console that told it already
		case err := <-done:
			exit, ok := errors.AsType[*exec.ExitError](err)
			if !ok {
				return err
			}
			if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return &exitError{status: signalled + int(status.Signal())}
			}
			return &exitError{status: exit.ExitCode()}
		}
	}
}
