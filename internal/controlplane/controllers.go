package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// The short names of controllers are the ones that every release accepts.
var basicControllers = []string{"garbagecollector", "namespace", "pvc-protection", "pv-protection"}

// RunControllers starts kube-controller-manager with the garbage collector,
// namespace deletion, volume protection and any others that are named, in
// place of one that is running. It returns once the collector works.
//
// The collector takes up to 30 seconds to notice a CRD that is installed later,
// so it is quicker to call RunControllers again.
func (p *Plane) RunControllers(ctx context.Context, others ...string) error {
	p.StopControllers()
	program, log, err := p.prepare(controllerManager)
	if err != nil {
		return err
	}
	kubeconfig := filepath.Join(p.Dir, "kubeconfig")
	if err := os.WriteFile(kubeconfig, p.env.KubeConfig, 0o600); err != nil {
		return err
	}
	manager := exec.Command(program, "--kubeconfig="+kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=1000", "--kube-api-burst=2000", "--controllers="+strings.Join(append(others, basicControllers...), ","))
	manager.Stderr, manager.SysProcAttr = log, ownGroup()
	if err := manager.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", controllerManager, err)
	}
	p.manager = manager
	if err := p.awaitCollector(ctx); err != nil {
		return fmt.Errorf("waiting for the garbage collector: %w%s", err, p.logTail(controllerManager))
	}
	return nil
}

// StopControllers ends kube-controller-manager, if it is running.
func (p *Plane) StopControllers() {
	if p.manager != nil {
		_ = p.manager.Process.Kill() // It may have exited by itself.
		_ = p.manager.Wait()
		p.manager = nil
	}
}

// awaitCollector offers the collector some garbage, and waits for it to go.
func (p *Plane) awaitCollector(ctx context.Context) error {
	core, err := corev1client.NewForConfig(p.Config)
	if err != nil {
		return err
	}
	configMaps := core.ConfigMaps(metav1.NamespaceSystem)
	bait, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		GenerateName:    "seatrial-",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: "absent"}},
	}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 2*time.Minute, false, func(ctx context.Context) (bool, error) {
		if _, err := configMaps.Get(ctx, bait.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return false, err
		}
		return true, nil
	})
}
