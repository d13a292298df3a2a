package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/seatrial-dev/seatrial"
	"github.com/seatrial-dev/seatrial/internal/backend"
	"github.com/seatrial-dev/seatrial/internal/cli/conform"
	"github.com/seatrial-dev/seatrial/internal/cli/install"
	"github.com/seatrial-dev/seatrial/internal/cli/mounts"
	"github.com/seatrial-dev/seatrial/internal/cli/operator"
	"github.com/seatrial-dev/seatrial/internal/cli/project"
	"github.com/seatrial-dev/seatrial/internal/engine/ambient"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

func say(cmd *cobra.Command, lines ...string) {
	for _, line := range lines {
		cmd.PrintErrln(redact.Line(line))
	}
}

// prepare completes the job, and returns what makes the command for a process that works on it.
func (f *conformFlags) prepare(ctx context.Context, cmd *cobra.Command, words []string) (func() *exec.Cmd, error) {
	isGo := f.main != "" || len(words) == 0
	if err := f.keepPipes(); err != nil {
		return nil, err
	}
	container, err := f.survey(ctx, cmd, isGo)
	if err != nil {
		return nil, err
	}
	env, err := f.environment(container)
	if err != nil {
		return nil, err
	}
	if !isGo {
		if len(words) == 1 {
			words = slices.Concat(words, container.Args)
		}
		return f.onRealClock(append(words[:1:1], container.Mounts.Apply(words[1:])...), env)
	}

	args := container.Args
	if cmd.ArgsLenAtDash() >= 0 || len(words) > 0 {
		args = words
		say(cmd, "The words after -- are the operator's arguments.")
	}
	args = container.Mounts.Apply(args)
	if _, err := conform.Plan(f.job.Spec(), f.job.Inputs); err != nil { // a mistake must not wait for the build
		return nil, err
	}
	program, err := project.Load(ctx, f.main)
	if err != nil {
		return nil, err
	}
	if f.realClock || f.job.Earlier != "" || backend.Choose(f.job.Cluster.Backend) != backend.Sim {
		say(cmd, "Building "+program.Path+".")
		binary, err := program.Build(ctx)
		if err != nil {
			return nil, err
		}
		return f.onRealClock(append([]string{binary}, args...), env)
	}
	return onVirtualClock(ctx, cmd, program, args, env)
}

// survey finds what the flags leave open, reads what the operator ships, and says what came of both.
func (f *conformFlags) survey(ctx context.Context, cmd *cobra.Command, isGo bool) (_ install.Container, err error) {
	cluster, inputs := &f.job.Cluster, &f.job.Inputs
	if isGo && f.main == "" {
		if f.main, err = project.FindMain(ctx); err != nil {
			return install.Container{}, err
		}
		say(cmd, "Found the main package: "+f.main)
	}
	if isGo && len(f.install.Paths)+len(cluster.CRDs) == 0 {
		path, err := project.FindManifests()
		if err != nil && len(inputs.Objects)+len(inputs.Scenarios) == 0 {
			return install.Container{}, err
		} else if err == nil {
			f.install.Paths = []string{path}
			say(cmd, "Found the manifests: "+path)
		}
	}
	var shipped install.Installation
	if len(f.install.Paths) > 0 {
		f.install.Namespace, f.install.CRDs, f.install.Stdin = inputs.Namespace, cluster.CRDs, cmd.InOrStdin()
		if shipped, err = install.Read(ctx, f.install, f.job.Dir); err != nil {
			return install.Container{}, err
		}
		say(cmd, shipped.Remarks...)
	}
	cluster.CRDs, inputs.Prerequisites = append(cluster.CRDs,
		shipped.CRDs...), append(shipped.Objects, inputs.Prerequisites...)
	if len(cluster.RBAC) == 0 {
		cluster.RBAC = shipped.RBAC
	}
	if len(cluster.Webhooks) == 0 {
		cluster.Webhooks = shipped.Webhooks
	}
	if inputs.Namespace == "" && shipped.Watched != "" {
		inputs.Namespace = shipped.Watched
		say(cmd, "The operator seems to watch only "+shipped.Watched+", so objects that name no namespace go there.")
	}
	f.job.Namespace, f.job.Mounts = cmp.Or(shipped.Container.Namespace, inputs.Namespace), shipped.Container.Mounts
	if (isGo || len(f.install.Paths) > 0) && len(inputs.Objects)+len(inputs.Scenarios) == 0 {
		samples, err := project.FindSamples(cluster.CRDs)
		if err != nil {
			return install.Container{}, err
		}
		inputs.Objects, inputs.Prerequisites = samples.Reconciled, append(inputs.Prerequisites, samples.Others...)
		say(cmd, samples.Remarks()...)
	}
	return shipped.Container, nil
}

// reserved fits the settings of a container that mean something else on this machine, or could lead to another cluster.
var reserved = regexp.MustCompile(
	`(?i)^(PATH|HOME|USERPROFILE|TMPDIR|KUBECONFIG|KUBERNETES_(SERVICE_\w+|PORT\w*|MASTER)|` +
		`GOMAXPROCS|GOMEMLIMIT|\w+_PROXY)=`)

// environment returns the operator's further variables.
func (f *conformFlags) environment(c install.Container) ([]string, error) {
	for _, setting := range f.env {
		if name, _, ok := strings.Cut(setting, "="); !ok || name == "" {
			return nil, errors.New("--env needs NAME=VALUE")
		} else if reserved.MatchString(setting) && strings.HasPrefix(strings.ToUpper(name), "KUBE") {
			return nil, fmt.Errorf("--env cannot set %s, since the operator must reach only the test's cluster", name)
		}
	}
	return c.Mounts.Apply(slices.Concat(slices.DeleteFunc(slices.Clone(c.Env), reserved.MatchString), f.env)), nil
}

// keepPipes replaces each input that can be read only once by a copy, since several processes read it.
func (f *conformFlags) keepPipes() error {
	in, cluster := f.job.Inputs, f.job.Cluster
	for _, paths := range [][]string{
		in.Objects, in.Updates, in.Prerequisites, in.Waivers, in.Scenarios, cluster.CRDs, cluster.RBAC, cluster.Webhooks,
	} {
		for i, path := range paths {
			// What /dev/stdin leads to depends on the process, even where it is a plain file.
			if info, err := os.Stat(path); err != nil || info.IsDir() ||
				info.Mode().IsRegular() && !strings.HasPrefix(path, "/dev/") {
				continue
			}
			data, err := manifest.ReadFile(nil, path)
			if err != nil {
				return err
			}
			dir, err := os.MkdirTemp(f.job.Dir, "pipe-")
			if paths[i] = filepath.Join(dir, filepath.Base(path)); err == nil {
				err = os.WriteFile(paths[i], data, 0o600)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *conformFlags) onRealClock(command, env []string) (func() *exec.Cmd, error) {
	certificate, err := mounts.Certificate()
	if err != nil {
		return nil, err
	}
	f.job.Operator = &operator.Options{
		Command: command, Env: env, Namespace: f.job.Namespace, Certificate: certificate,
		Webhooks: len(f.job.Cluster.Webhooks) > 0, WebhookPort: f.webhookPort,
	}
	trial, err := f.job.Program() // it finds what is amiss before any case does
	if err != nil {
		return nil, err
	}
	trial.Close()
	self, err := os.Executable()
	return func() *exec.Cmd { return exec.Command(self) }, err
}

// noNetwork makes the HTTP calls fail that would leave this machine.
var noNetwork = []string{"HTTP_PROXY=" + conform.DeadProxy, "HTTPS_PROXY=" + conform.DeadProxy, "NO_PROXY=127.0.0.1"}

func onVirtualClock(
	ctx context.Context, cmd *cobra.Command, program *project.Program, args, env []string,
) (func() *exec.Cmd, error) {
	say(cmd, "Building "+program.Path+" with Seatrial inside. The first time takes some minutes.")
	binary, remarks, err := program.BuildWithSeatrial(ctx, seatrial.Source)
	if err != nil {
		return nil, err
	}
	say(cmd, append(remarks,
		"Its main runs on a virtual clock. It opens no port, and its HTTP calls to other machines fail.")...)
	home, err := ambient.Home()
	return func() *exec.Cmd {
		child := exec.Command(binary, args...)
		child.Env = slices.Concat(home.Environment(), noNetwork, env)
		return child
	}, err
}
