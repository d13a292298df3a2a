// Package dropin gives each envtest.Environment of a child process an in-memory cluster of its own.
//
// envtest starts the programs that TEST_ASSET_ETCD and TEST_ASSET_KUBE_APISERVER
// name, and both name this one. Started like that, it only hands its arguments to
// the [Host] in seatrial exec and waits. The host listens where the arguments say,
// until envtest ends the program.
package dropin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/backend/controlplane"
	"github.com/seatrial-dev/seatrial/internal/kube/loopback"
)

// The flags by which the two programs are known.
const (
	etcdFlag      = "listen-client-urls"
	apiServerFlag = "etcd-servers"
)

// arguments are the flags of a program. envtest writes each as --name=value.
type arguments map[string]string

func parse(args []string) arguments {
	flags := arguments{}
	for _, arg := range args {
		if !strings.HasPrefix(arg, "--") {
			return nil
		}
		name, value, _ := strings.Cut(arg[len("--"):], "=")
		flags[name] = value
	}
	return flags
}

// Called reports whether envtest has started this program as etcd or kube-apiserver.
func Called(args []string) bool {
	flags := parse(args)
	return os.Getenv(controlplane.DropInVariable) != "" && (flags[etcdFlag] != "" || flags[apiServerFlag] != "")
}

// Play has the host serve what args ask for. It returns only if that fails or the host ends.
func Play(args []string) error {
	config, ok := loopback.ReadKubeconfig(os.Getenv(controlplane.DropInVariable))
	if !ok {
		return errors.New("the seatrial exec that started this test has ended")
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	body, err := json.Marshal(parse(args))
	if err != nil {
		return err
	}
	resp, err := client.Post(config.Host, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reason, _ := io.ReadAll(resp.Body) // It is cut off when the host ends.
	return fmt.Errorf("the cluster of seatrial exec has stopped: %s", reason)
}
