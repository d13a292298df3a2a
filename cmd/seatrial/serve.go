package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/cli/conform"
	"github.com/seatrial-dev/seatrial/internal/kube/atexit"
	"github.com/seatrial-dev/seatrial/internal/kube/loopback"
)

func newServe() *cobra.Command {
	var flags clusterFlags
	var kubeconfig string
	cmd := &cobra.Command{
		Use:   "serve --kubeconfig FILE",
		Short: "Serve a cluster until interrupted",
		Long: `Serve an empty cluster on a loopback port, with a garbage collector and a
namespace controller. FILE appears once the cluster is ready, and is removed
when the command ends, unless something was added to it.`,
		Example: "  seatrial serve --kubeconfig /tmp/kubeconfig --crds config/crd/bases",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if kubeconfig == "" {
				return errors.New("serve needs --kubeconfig FILE")
			}
			ctx, cancel := signal.NotifyContext(cmd.Context(), conform.EndSignals...)
			defer cancel()
			if err := removeLeftover(ctx, kubeconfig); err != nil {
				return err
			}
			served, err := flags.start()
			if err != nil {
				return err
			}
			defer served.stop()
			withdraw, err := publish(served.socket, kubeconfig)
			if err != nil {
				return err
			}
			cmd.PrintErrf("seatrial: serving %s with kubeconfig %s\n", served.socket.Config().Host, kubeconfig)
			<-ctx.Done()
			if !withdraw() {
				cmd.PrintErrf("seatrial: %s has been changed, so it is left in place\n", kubeconfig)
			}
			return nil
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "write the cluster's kubeconfig to `FILE` (required)")
	return cmd
}

// removeLeftover removes a file that is empty or leads to a serve that has ended. It refuses any other.
func removeLeftover(ctx context.Context, file string) error {
	info, err := os.Lstat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	config, ours := loopback.ReadKubeconfig(file)
	switch empty := info.Mode().IsRegular() && info.Size() == 0; {
	case !ours && !empty:
		return fmt.Errorf(
			"%s exists and was not written by seatrial, or has been changed: name another file, or remove it", file)
	case ours && alive(ctx, config):
		return errInUse(file)
	}
	if err := os.Remove(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func errInUse(file string) error {
	return fmt.Errorf("%s belongs to another seatrial serve, which is still running: stop it, or name another file", file)
}

// alive reports whether a server still has its port. One that is suspended does not answer, and counts as alive.
func alive(ctx context.Context, config *rest.Config) bool {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	trust, err := rest.TLSConfigFor(config)
	if err != nil {
		return false
	}
	var conn net.Conn
	if conn, err = (&tls.Dialer{Config: trust}).DialContext(ctx,
		"tcp", strings.TrimPrefix(config.Host, "https://")); err == nil {
		conn.Close()
	}
	return err == nil || ctx.Err() != nil
}

// publish creates the kubeconfig, and has it removed if this process is killed.
// withdraw removes it, and returns false if the file is no longer only ours.
func publish(socket *loopback.Server, file string) (withdraw func() bool, err error) {
	hook, err := atexit.Run(`[ -n "$told" ] && [ "$(cat "$1")" = "$told" ] && rm -f -- "$1"`, file)
	if err != nil {
		return nil, err
	}
	written, err := socket.Kubeconfig("")
	if err == nil {
		hook.Tell(string(written))
		err = socket.CreateKubeconfig(file)
	}
	if err != nil {
		if hook.Cancel(); errors.Is(err, fs.ErrExist) {
			err = errInUse(file)
		}
		return nil, err
	}
	return func() bool {
		defer hook.Cancel()
		if config, ours := loopback.ReadKubeconfig(file); ours && config.BearerToken == socket.Config().BearerToken {
			os.Remove(file)
		}
		_, err := os.Lstat(file)
		return err != nil
	}, nil
}
