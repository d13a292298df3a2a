package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/testing"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/cluster/memory"
)

const crds = "fixtures/sample/crds"

var scheme = sample.Scheme()

// A lab holds the servers that outlive one row.
type lab struct {
	wanted                      *regexp.Regexp
	envtest, socket             client.Client // nil when left out
	envtestConfig, socketConfig *rest.Config
	envtestStart                time.Duration
	closers                     []func() error
}

func (l *lab) open() error {
	if !*alone && !*byCPU {
		env := &envtest.Environment{
			CRDs: []*apiextensionsv1.CustomResourceDefinition{sample.CRD().DeepCopy()}, UseExistingCluster: new(false),
		}
		started := time.Now()
		config, err := env.Start()
		if err != nil {
			return fmt.Errorf("starting envtest (is KUBEBUILDER_ASSETS set?): %w", err)
		}
		l.envtestConfig, l.envtestStart, l.closers = config, time.Since(started), append(l.closers, env.Stop)
		if l.envtest, err = connect(config); err != nil {
			return err
		}
	}
	if *command == "" {
		return nil
	}
	config, stop, err := serve()
	if err != nil {
		return err
	}
	l.socketConfig, l.closers = config, append(l.closers, stop)
	l.socket, err = connect(config)
	return err
}

func (l *lab) close() (err error) {
	for _, stop := range slices.Backward(l.closers) {
		err = errors.Join(err, stop())
	}
	return err
}

func connect(config *rest.Config) (client.Client, error) {
	config.QPS = -1
	return client.New(config, client.Options{Scheme: scheme})
}

// serve starts the seatrial command and waits until it is ready.
func serve() (config *rest.Config, stop func() error, err error) {
	dir, err := os.MkdirTemp("", "seatrial-bench")
	if err != nil {
		return nil, nil, err
	}
	file := filepath.Join(dir, "kubeconfig")
	cmd := exec.Command(*command, "serve", "--kubeconfig", file, "--crds", crds)
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(dir))
	}
	stop = func() error {
		err := cmd.Process.Kill()
		_ = cmd.Wait() // which reports the kill
		return errors.Join(err, os.RemoveAll(dir))
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if _, err = os.Stat(file); err == nil {
			config, err = clientcmd.BuildConfigFromFlags("", file)
			return config, stop, err
		}
	}
	return nil, nil, errors.Join(errors.New("seatrial serve did not become ready"), stop())
}

// start returns a cluster as a test gets it, with its collector running.
func start() (*memory.Cluster, func(), error) {
	cluster, err := memory.New(memory.Options{Scheme: scheme, CRDs: []string{crds}})
	if err != nil {
		return nil, nil, err
	}
	return cluster, cluster.Start(), nil
}

func defaultFake() *fake.ClientBuilder {
	return fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&sample.Widget{})
}

// plainFake is the fake client at its fastest: without field management.
func plainFake() *fake.ClientBuilder {
	return defaultFake().WithObjectTracker(testing.NewObjectTracker(scheme,
		serializer.NewCodecFactory(scheme).UniversalDecoder()))
}
