// Package operator runs an operator's binary against a cluster, and can kill it
// and start it again.
//
// The process is kept from every other cluster, its output is kept within a
// bound, and it never outlives the call that started it.
package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/engine/scheduler"
	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/internal/kube/isolate"
)

// The placeholders in a command's arguments.
const (
	kubeconfigPlaceholder = "{kubeconfig}"
	certsPlaceholder      = "{webhook-certs}"
	portPlaceholder       = "{webhook-port}"
)

// Options describe the process.
type Options struct {
	// Command is the program and its arguments, in which {kubeconfig},
	// {webhook-certs} and {webhook-port} are replaced.
	Command []string
	// Namespace is that of the kubeconfig's context.
	Namespace string
	// Webhooks says that it serves webhooks, which a WebhookPort or its placeholder implies.
	Webhooks bool
	// WebhookPort is by default a free one if the command has the placeholder, and otherwise 9443.
	WebhookPort int
	// Log, if not nil, gets the output of all its lives, up to 64 MiB.
	Log io.Writer `json:"-"`
	// Env holds further settings of the form NAME=value.
	Env []string
	// Certificate holds the files of the webhook server's certificate. By default one is made.
	Certificate map[string][]byte
	// PortTaken, if not nil, is called when the program says that an address is in use.
	PortTaken func() `json:"-"`
}

func (o Options) anyPort() bool {
	return strings.Contains(strings.Join(o.Command, " "), portPlaceholder)
}

// HasFixedPort reports whether the program serves webhooks on a port that a second copy could not have.
func (o Options) HasFixedPort() bool { return o.WebhookPort != 0 || o.Webhooks && !o.anyPort() }

// An Operator is a program that has one life at a time.
type Operator struct {
	options  Options
	dir      string
	log      *boundedLog
	webhooks *webhooks

	// turn is held for the length of a life.
	turn   sync.Mutex
	closed context.Context
	close  context.CancelFunc
}

// New prepares the program's surroundings, and starts nothing.
func New(o Options) (_ *Operator, err error) {
	if len(o.Command) == 0 {
		return nil, errors.New("there is no operator to run")
	}
	if _, err := exec.LookPath(o.Command[0]); err != nil {
		return nil, fmt.Errorf("the operator cannot be run: %w", err)
	}
	op := &Operator{options: o, log: &boundedLog{to: cmp.Or(o.Log, io.Discard), room: MaxLog}}
	if op.dir, err = os.MkdirTemp("", "seatrial-"); err != nil {
		return nil, err
	}
	op.closed, op.close = context.WithCancel(context.Background())
	defer func() {
		if err != nil {
			op.Close()
		}
	}()
	if err := op.home().Make(); err != nil {
		return nil, err
	}
	// The certificates are always there, since a server with none does not start.
	roots, err := writeCertificates(op.certs(), o.Certificate)
	if err != nil {
		return nil, err
	}
	if o.Webhooks || o.WebhookPort != 0 || o.anyPort() {
		if !o.anyPort() {
			o.WebhookPort = cmp.Or(o.WebhookPort, defaultWebhookPort)
		}
		op.webhooks, err = newWebhooks(o.WebhookPort, roots)
	}
	return op, err
}

func (op *Operator) home() isolate.Home { return isolate.Home(filepath.Join(op.dir, "home")) }
func (op *Operator) temp() string       { return filepath.Join(op.dir, "tmp") }
func (op *Operator) kubeconfig() string { return op.home().Kubeconfig() }

func (op *Operator) environment() []string {
	return slices.Concat(op.home().Environment(), op.options.Env,
		[]string{"TMPDIR=" + op.temp(), "TMP=" + op.temp(), "TEMP=" + op.temp()})
}

// certs is where controller-runtime looks by default.
func (op *Operator) certs() string {
	return filepath.Join(op.temp(), "k8s-webhook-server", "serving-certs")
}

// Close kills the program if it runs, and removes its files.
func (op *Operator) Close() {
	op.close()
	op.turn.Lock()
	defer op.turn.Unlock()
	os.RemoveAll(op.dir)
}

// Start runs a version of the program against the cluster of config until ctx ends, and
// then kills it and its children at once. If it exits by itself, even with status 0,
// that is an error, which has the end of its output.
func (op *Operator) Start(ctx context.Context, config *rest.Config, program string) error {
	op.turn.Lock()
	defer op.turn.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(op.closed, cancel)()
	if ctx.Err() != nil || op.closed.Err() != nil {
		return nil
	}

	proxy, err := inject.NewProxy(config, func(rt http.RoundTripper) http.RoundTripper { return rt })
	if err != nil {
		return err
	}
	defer proxy.Close()
	if err := proxy.WriteKubeconfig(op.kubeconfig(), op.options.Namespace); err != nil {
		return err
	}
	host, scheduled := scheduler.HostOf(config)
	if op.webhooks != nil && scheduled {
		defer op.webhooks.watch(ctx)()
		host.Serve(op.webhooks)
	}
	started := func(pid int) {
		if scheduled {
			host.Observe(func() bool { return computes(pid) })
		}
	}
	used, err := op.run(ctx, program, started, func(line string) {
		if op.options.PortTaken != nil && portTaken.MatchString(line) {
			op.options.PortTaken()
		}
		if scheduled {
			host.Log(line)
		}
	})
	if scheduled {
		host.Used(used)
	}
	return err
}

// portTaken fits how the common runtimes and systems say so.
var portTaken = regexp.MustCompile(`(?i)address (already )?in use|EADDRINUSE|only one usage of each socket address`)

// run also returns the processor time that the program has used.
func (op *Operator) run(
	ctx context.Context, program string, onStart func(pid int), onLine func(string),
) (time.Duration, error) {
	// Linux ties the child's life to the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	port := ""
	if op.webhooks != nil {
		port = strconv.Itoa(op.webhooks.port)
	}
	placeholders := strings.NewReplacer(kubeconfigPlaceholder,
		op.kubeconfig(), certsPlaceholder, op.certs(), portPlaceholder, port)
	child := exec.CommandContext(ctx, program)
	for _, arg := range op.options.Command[1:] {
		child.Args = append(child.Args, placeholders.Replace(arg))
	}
	output := new(Tail)
	child.Env, child.SysProcAttr = op.environment(), ownGroup()
	child.Stdout = io.MultiWriter(output, op.log, &lineWriter{onLine: onLine})
	child.Stderr = child.Stdout
	child.Cancel = func() error { return killGroup(child.Process) }
	child.WaitDelay = time.Second // a process that it left behind may hold the pipe open

	fmt.Fprintf(op.log, "--- seatrial starts the operator at %s\n", time.Now().Format(time.RFC3339Nano))
	if err := child.Start(); err != nil {
		return 0, err
	}
	onStart(child.Process.Pid)
	_ = child.Wait()             // ProcessState says how it ended
	_ = killGroup(child.Process) // it fails if nothing is left
	used := child.ProcessState.UserTime() + child.ProcessState.SystemTime()
	if ctx.Err() != nil {
		return used, nil
	}
	return used, fmt.Errorf("%s%s", child.ProcessState, output)
}
