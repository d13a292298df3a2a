package controlplane

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// AssetsVariable names the folder of the binaries, as it does for envtest.
const AssetsVariable = "KUBEBUILDER_ASSETS"

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
)

// A Plane is a running control plane.
type Plane struct {
	// Config is an administrator's, without a rate limit.
	Config *rest.Config
	// Dir holds the log of each process, as NAME.log.
	Dir string

	env     *envtest.Environment
	tether  *tether
	logs    []*os.File
	manager *exec.Cmd
}

// find returns the path of a binary, by envtest's conventions.
func find(name string) (string, error) {
	folder := cmp.Or(os.Getenv(AssetsVariable), "/usr/local/kubebuilder/bin")
	override := os.Getenv("TEST_ASSET_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	path, err := filepath.Abs(cmp.Or(override, filepath.Join(folder, name)))
	if err == nil {
		path, err = exec.LookPath(path)
	}
	if err != nil {
		return "", fmt.Errorf("no %s: set %s to the folder that holds it: %w", name, AssetsVariable, err)
	}
	return path, nil
}

// HasControllerManager reports whether [Plane.RunControllers] has its binary,
// which stock envtest lacks.
func HasControllerManager() bool {
	_, err := find(controllerManager)
	return err == nil
}

// Start runs an API server on an empty etcd, and installs crds. It never uses
// an existing cluster, whatever the environment says.
func Start(crds ...*apiextensionsv1.CustomResourceDefinition) (_ *Plane, err error) {
	p := &Plane{}
	if p.Dir, err = os.MkdirTemp("", "seatrial-controlplane-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Stop())
		}
	}()
	if p.tether, err = newTether(p.Dir); err != nil {
		return nil, err
	}
	store, server := &envtest.Etcd{DataDir: filepath.Join(p.Dir, "data")}, &envtest.APIServer{CertDir: p.Dir}
	if store.Path, store.Err, err = p.prepare(etcd); err != nil {
		return nil, err
	}
	if server.Path, server.Err, err = p.prepare(apiServer); err != nil {
		return nil, err
	}
	// A loopback address is no valid endpoint of the kubernetes Service.
	server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").Set("service-cluster-ip-range", "10.0.0.0/16")
	p.env = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: store, APIServer: server},
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 2 * time.Minute,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: time.Minute},
	}
	for _, crd := range crds {
		p.env.CRDs = append(p.env.CRDs, crd.DeepCopy())
	}
	if p.Config, err = p.env.Start(); err != nil && p.Config == nil {
		return nil, fmt.Errorf("%w%s%s", err, p.logTail(etcd), p.logTail(apiServer))
	} else if err != nil {
		return nil, err
	}
	p.Config.QPS = -1
	return p, nil
}

// prepare returns the tethered program of a binary, and its log.
func (p *Plane) prepare(name string) (program string, log *os.File, err error) {
	if program, err = find(name); err != nil {
		return "", nil, err
	}
	if program, err = p.tether.wrap(name, program); err != nil {
		return "", nil, err
	}
	if log, err = os.Create(filepath.Join(p.Dir, name+".log")); err != nil {
		return "", nil, err
	}
	p.logs = append(p.logs, log)
	return program, log, nil
}

func (p *Plane) logTail(name string) string {
	log, _ := os.ReadFile(filepath.Join(p.Dir, name+".log")) // The log only adds to another error.
	if len(log) == 0 {
		return ""
	}
	return fmt.Sprintf("\n%s said:\n%s", name, log[max(0, len(log)-1000):])
}

// Stop ends the processes and removes their files.
func (p *Plane) Stop() error {
	p.StopControllers()
	if p.tether != nil {
		p.tether.cut()
	}
	if p.env != nil {
		_ = p.env.Stop() // It waits for the processes, and complains if they are already dead.
	}
	for _, log := range p.logs {
		log.Close()
	}
	return os.RemoveAll(p.Dir)
}
