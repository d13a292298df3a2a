package standin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// NewManager stands in for manager.New. Whatever config says, the manager works on the run's cluster.
func NewManager(config *rest.Config, o manager.Options) (manager.Manager, error) {
	p, replaced := current()
	if p == nil || replaced {
		return nil, errors.New("a manager can be made only while main runs")
	}
	own := rest.CopyConfig(p.config)
	if config != nil {
		own.UserAgent = config.UserAgent
	}
	o.Logger, o.LeaderElectionNamespace = logr.Logger{}, cmp.Or(o.LeaderElectionNamespace, job.Namespace)
	inner, err := p.host.NewManager(own, o)
	if err != nil {
		return nil, err
	}
	m := &processManager{
		Manager: inner, ctx: p.ctx,
		servers: []webhook.Server{cmp.Or(o.WebhookServer, webhook.NewServer(webhook.Options{}))},
	}
	inner.GetWebhookServer().Register("/", http.HandlerFunc(m.serveWebhook))
	return m, nil
}

// A processManager opens no socket, and stops with its process.
type processManager struct {
	manager.Manager
	ctx context.Context
	// servers are the operator's own. They are never started, and only their handlers are used.
	servers []webhook.Server
	// started is closed once the manager's caches are filled. It is nil before Start.
	started atomic.Pointer[<-chan struct{}]
}

// Nobody asks for the health of the process.
func (*processManager) AddHealthzCheck(string, healthz.Checker) error { return nil }
func (*processManager) AddReadyzCheck(string, healthz.Checker) error  { return nil }

func (m *processManager) GetWebhookServer() webhook.Server { return m.servers[0] }

func (m *processManager) serveWebhook(w http.ResponseWriter, req *http.Request) {
	for _, server := range m.servers {
		if mux := server.WebhookMux(); mux != nil {
			if handler, pattern := mux.Handler(req); pattern != "" {
				handler.ServeHTTP(w, req)
				return
			}
		}
	}
	http.NotFound(w, req)
}

func (m *processManager) Add(runnable manager.Runnable) error {
	switch server := runnable.(type) {
	case webhook.Server:
		m.servers = append(m.servers, server)
	case *manager.Server:
	default:
		// A manager holds a mutex while it starts, and the virtual clock cannot move while anyone waits for that.
		if started := m.started.Load(); started != nil {
			<-*started
		}
		return m.Manager.Add(runnable)
	}
	return nil
}

func (m *processManager) Start(wanted context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(wanted))
	defer cancel()
	defer context.AfterFunc(m.ctx, cancel)()
	// Goroutines that main has started go first, so that it is no matter of chance what they add in time.
	time.Sleep(time.Millisecond)
	started, announce := context.WithCancel(ctx)
	defer announce()
	// A manager that is stopped while it starts spins until its caches are filled, which would stop the virtual clock.
	defer context.AfterFunc(wanted, func() { context.AfterFunc(started, cancel) })()
	if err := m.Manager.Add(onceStarted(announce)); err != nil {
		return err
	}
	m.started.Store(new(started.Done()))
	return m.Manager.Start(ctx)
}

// onceStarted is called when a manager's caches are filled, whether or not it leads.
type onceStarted func()

func (onceStarted) NeedLeaderElection() bool { return false }

func (f onceStarted) Start(context.Context) error {
	f()
	return nil
}

// AddRotator stands in for its namesake in Open Policy Agent's cert-controller, which makes
// keys and waits for the kubelet to mount them. Webhooks need no certificate here.
func AddRotator[Rotator any](_ manager.Manager, rotator *Rotator) error {
	if ready, _ := reflect.ValueOf(rotator).Elem().FieldByName("IsReady").Interface().(chan struct{}); ready != nil {
		close(ready)
	}
	return nil
}

// InClusterConfig stands in for rest.InClusterConfig.
func InClusterConfig() (*rest.Config, error) { return BuildConfigFromFlags("", "") }

// BuildConfigFromFlags stands in for its namesake in clientcmd, which falls back on InClusterConfig.
func BuildConfigFromFlags(string, string) (*rest.Config, error) {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).
		ClientConfig()
}

// claims holds what has been made under each name that a process can have only once.
var claims sync.Map

// Reclaim calls NewInformerName, which only some versions of client-go have, once it has released an
// earlier process's name.
func Reclaim[Name interface{ Release() }](claim func(string) (Name, error), name string) (Name, error) {
	if earlier, ok := claims.LoadAndDelete(name); ok {
		earlier.(Name).Release()
	}
	made, err := claim(name)
	if err == nil {
		claims.Store(name, made)
	}
	return made, err
}
