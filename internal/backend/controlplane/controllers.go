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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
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
	if err := os.WriteFile(kubeconfig, p.kubeconfig, 0o600); err != nil {
		return err
	}
	manager := exec.Command(program, "--kubeconfig="+kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=1000", "--kube-api-burst=2000",
		"--controllers="+strings.Join(append(others, basicControllers...), ","))
	manager.Stderr, manager.SysProcAttr = log, ownGroup()
	if err := manager.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", controllerManager, err)
	}
	p.manager = manager
	if err := AwaitCollector(ctx, p.Config, metav1.NamespaceSystem,
		corev1.SchemeGroupVersion.WithKind("ConfigMap")); err != nil {
		return fmt.Errorf("%w%s", err, p.logTail(controllerManager))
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

// AwaitCollector waits until the garbage collector of a cluster knows a kind.
// It offers the collector, in namespace, a ConfigMap whose owner of that kind
// does not exist.
func AwaitCollector(ctx context.Context, config *rest.Config, namespace string, kind schema.GroupVersionKind) error {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	configMaps := core.ConfigMaps(namespace)
	bait := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "seatrial-",
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: "seatrial-absent", UID: "absent"},
		},
	}}
	// Each offer is a new one, because the collector backs off from an old one.
	err = wait.PollUntilContextTimeout(ctx, time.Millisecond,
		2*time.Minute, true, func(ctx context.Context) (bool, error) {
			offer, err := configMaps.Create(ctx, bait, metav1.CreateOptions{})
			if err != nil {
				return false, err
			}
			time.Sleep(200 * time.Millisecond)
			err = configMaps.Delete(context.WithoutCancel(ctx), offer.Name, metav1.DeleteOptions{})
			if apierrors.IsNotFound(err) {
				return true, nil
			}
			return false, err
		})
	if err != nil {
		return fmt.Errorf("waiting for the garbage collector to know %s: %w", kind.Kind, err)
	}
	return nil
}
