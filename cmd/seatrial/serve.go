package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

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
when the command ends.`,
		Example: "  seatrial serve --kubeconfig /tmp/kubeconfig --crds config/crd/bases",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := replaceable(kubeconfig); err != nil {
				return err
			}
			ctx, cancel := signal.NotifyContext(cmd.Context(), endSignals...)
			defer cancel()
			host, stop, err := flags.start(kubeconfig)
			if err != nil {
				return err
			}
			defer stop()
			cmd.PrintErrf("seatrial: serving %s with kubeconfig %s\n", host, kubeconfig)
			<-ctx.Done()
			return nil
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "write the cluster's kubeconfig to `FILE` (required)")
	return cmd
}

// replaceable refuses a file that holds anything but the kubeconfig of an earlier run.
func replaceable(file string) error {
	if file == "" {
		return errors.New("serve needs --kubeconfig FILE")
	}
	info, err := os.Stat(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		if info.Size() == 0 {
			return nil
		}
		config, err := clientcmd.LoadFromFile(file)
		if err == nil && len(config.Clusters) == 1 && len(config.AuthInfos) == 1 && config.Clusters[loopback.ContextName] != nil {
			return nil
		}
	}
	return fmt.Errorf("%s exists and was not written by seatrial: name another file, or remove it", file)
}
