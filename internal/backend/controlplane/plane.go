package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// AssetsVariable names the folder of the binaries, as it does for envtest.
const AssetsVariable = "KUBEBUILDER_ASSETS"

// DropInVariable is set where seatrial exec has put itself in the place of etcd and kube-apiserver.
const DropInVariable = "SEATRIAL_DROP_IN"

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
)

const startTimeout = 2 * time.Minute

// A Plane is a running control plane.
type Plane struct {
	// Config is an administrator's, without a rate limit.
	Config *rest.Config
	// Dir holds the log of each process, as NAME.log.
	Dir string

	processes  *envtest.ControlPlane
	kubeconfig []byte
	tether     *tether
	logs       []*os.File
	manager    *exec.Cmd
}

// find returns the path of a binary, by envtest's conventions.
func find(name string) (string, error) {
	folder := cmp.Or(os.Getenv(AssetsVariable), "/usr/local/kubebuilder/bin")
	override := os.Getenv("TEST_ASSET_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")))
	if os.Getenv(DropInVariable) != "" {
		override = "" // A test that asks for the real control plane must get it.
	}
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
func Start(crds ...*apiextensionsv1.CustomResourceDefinition) (*Plane, error) {
	return StartWith(nil, crds...)
}

// StartWith is [Start] with further flags for the API server.
func StartWith(flags map[string]string, crds ...*apiextensionsv1.CustomResourceDefinition) (_ *Plane, err error) {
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
	store := &envtest.Etcd{DataDir: filepath.Join(p.Dir, "data"), StartTimeout: startTimeout}
	server := &envtest.APIServer{CertDir: p.Dir, StartTimeout: startTimeout}
	if store.Path, store.Err, err = p.prepare(etcd); err != nil {
		return nil, err
	}
	if server.Path, server.Err, err = p.prepare(apiServer); err != nil {
		return nil, err
	}
	// A loopback address is no valid endpoint of the kubernetes Service.
	server.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.0.0.0/16")
	for name, value := range flags {
		server.Configure().Set(name, value)
	}
	// An envtest.Environment would do, but that of controller-runtime 0.22 ignores the paths of the tethered programs.
	p.processes = &envtest.ControlPlane{Etcd: store, APIServer: server}
	if err := p.processes.Start(); err != nil {
		return nil, fmt.Errorf("starting the control plane: %w%s%s", err, p.logTail(etcd), p.logTail(apiServer))
	}
	if err := p.connect(); err != nil {
		return nil, err
	}
	install := envtest.CRDInstallOptions{MaxTime: time.Minute}
	for _, crd := range crds {
		install.CRDs = append(install.CRDs, crd.DeepCopy())
	}
	if _, err := envtest.InstallCRDs(p.Config, install); err != nil {
		return nil, err
	}
	return p, nil
}

// connect makes an administrator, and waits for the namespace "default", which comes a moment after the server.
func (p *Plane) connect() error {
	admin, err := p.processes.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}},
		&rest.Config{QPS: -1})
	if err != nil {
		return err
	}
	p.Config = admin.Config()
	if p.kubeconfig, err = admin.KubeConfig(); err != nil {
		return err
	}
	core, err := corev1client.NewForConfig(p.Config)
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond,
		startTimeout, true, func(ctx context.Context) (bool, error) {
			_, err := core.Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
			return err == nil, client.IgnoreNotFound(err)
		})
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
	if p.processes != nil {
		_ = p.processes.Stop() // It waits for the processes, and complains if they are already dead.
	}
	for _, log := range p.logs {
		log.Close()
	}
	return os.RemoveAll(p.Dir)
}
