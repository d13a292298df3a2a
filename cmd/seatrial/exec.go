package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/seatrial-dev/seatrial/internal/cli/conform"
	"github.com/seatrial-dev/seatrial/internal/cli/dropin"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
	"github.com/seatrial-dev/seatrial/internal/kube/atexit"
	"github.com/seatrial-dev/seatrial/internal/kube/isolate"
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
		Long: `Run COMMAND with KUBECONFIG naming a fresh cluster, and with no other cluster in
reach. An envtest suite gets in-memory clusters in place of its control planes.
Exit as COMMAND does.`,
		Example: "  go test -exec 'seatrial exec --' ./...",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("exec needs a command: seatrial exec -- COMMAND")
			}
			child := exec.Command(args[0], args[1:]...)
			child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			return execute(child, &flags)
		},
	}
	flags.register(cmd)
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// endTree is what happens if exec is killed: the child and all below it are killed, and the
// folder $1 goes. Each process is first stopped, so that it starts no other.
const endTree = `end() {
	kill -STOP "$1"
	for child in $(cat /proc/"$1"/task/*/children || pgrep -P "$1"); do end "$child"; done
	kill -KILL "$1"
}
[ -z "$told" ] || end "$told"
rm -rf "$1"`

// execute runs a child beside a fresh cluster.
func execute(child *exec.Cmd, flags *clusterFlags) error {
	signals := make(chan os.Signal, len(conform.EndSignals))
	signal.Notify(signals, conform.EndSignals...)
	defer signal.Stop(signals)
	dir, err := os.MkdirTemp("", "seatrial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	hook, err := atexit.Run(endTree, dir)
	if err != nil {
		return err
	}
	defer hook.Cancel()
	first, err := flags.start()
	if err != nil {
		return err
	}
	defer first.stop()
	home := isolate.Home(filepath.Join(dir, "home"))
	if err := errors.Join(home.Make(), first.socket.WriteKubeconfig(home.Kubeconfig(), "")); err != nil {
		return err
	}

	// The first Environment gets the cluster of KUBECONFIG, so that the code under test may use either.
	var taken atomic.Bool
	host, err := dropin.NewHost(dir, func() (*memory.Cluster, func(), error) {
		if taken.Swap(true) {
			return flags.open()
		}
		return first.Cluster, func() {}, nil
	})
	if err != nil {
		return err
	}
	defer host.Close()
	child.Env = slices.Concat(home.Environment(), host.Env, []string{
		"KUBECACHEDIR=" + filepath.Join(dir, "cache"),
		sharingVariable + "=" + cmp.Or(os.Getenv(sharingVariable), strconv.FormatBool(!runsGoTests(child.Args[0]))),
	})
	return supervise(child, signals, hook)
}

// sharingVariable, if true, has every envtest.Environment use the cluster of KUBECONFIG.
const sharingVariable = "USE_EXISTING_CLUSTER"

// runsGoTests reports whether a program is a Go test binary, or a tool that runs them.
func runsGoTests(program string) bool {
	name := strings.TrimSuffix(filepath.Base(program), ".exe")
	return strings.HasSuffix(name, ".test") || slices.Contains([]string{"go", "ginkgo", "gotestsum"}, name)
}

// supervise runs a child, passes signals on to it, and returns its failure as an exit status.
func supervise(child *exec.Cmd, signals <-chan os.Signal, hook *atexit.Hook) error {
	if err := child.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return &exitError{notFound, err}
	} else if err != nil {
		return &exitError{notExecutable, err}
	}
	hook.Tell(strconv.Itoa(child.Process.Pid))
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
