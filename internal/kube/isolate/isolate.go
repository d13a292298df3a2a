// Package isolate keeps a process from the user's own clusters.
//
// Some programs read ~/.kube/config whatever KUBECONFIG says, and others prefer
// the cluster that they run in. So the child gets a home of its own, and none of
// the variables that lead to such a cluster.
package isolate

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Home is a folder that is the user's home in all but .kube.
type Home string

// Kubeconfig is where the caller is to write the child's kubeconfig.
func (h Home) Kubeconfig() string { return filepath.Join(string(h), ".kube", "config") }

// Make creates the folder, with links to the user's files, so that interpreters and build tools still find theirs.
func (h Home) Make() error {
	if err := os.MkdirAll(filepath.Dir(h.Kubeconfig()), 0o700); err != nil {
		return err
	}
	home, _ := os.UserHomeDir()
	entries, _ := os.ReadDir(home) // a user may have no home
	for _, e := range entries {
		// It fails for .kube, and on Windows may for all.
		_ = os.Symlink(filepath.Join(home, e.Name()), filepath.Join(string(h), e.Name()))
	}
	return nil
}

// Environment returns this process's environment as the child is to have it.
// Of two settings of one variable, the later counts.
func (h Home) Environment() []string {
	// Clients in other languages send even loopback traffic to a proxy.
	direct := strings.Trim(cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))+",127.0.0.1", ",")
	return slices.Concat(slices.DeleteFunc(os.Environ(), leadsToCluster), h.settings(), []string{"NO_PROXY=" + direct, "no_proxy=" + direct})
}

// Enter does for this process what Environment does for a child, until leave is called.
func (h Home) Enter() (leave func()) {
	var before []string
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); leadsToCluster(setting) {
			before = append(before, setting)
			os.Unsetenv(name)
		}
	}
	var added []string
	for _, setting := range h.settings() {
		name, value, _ := strings.Cut(setting, "=")
		if old, set := os.LookupEnv(name); set {
			before = append(before, name+"="+old)
		} else {
			added = append(added, name)
		}
		os.Setenv(name, value)
	}
	return func() {
		for _, name := range added {
			os.Unsetenv(name)
		}
		for _, setting := range before {
			name, value, _ := strings.Cut(setting, "=")
			os.Setenv(name, value)
		}
	}
}

func (h Home) settings() []string {
	return []string{"KUBECONFIG=" + h.Kubeconfig(), "HOME=" + string(h), "USERPROFILE=" + string(h)}
}

func leadsToCluster(setting string) bool {
	return slices.ContainsFunc([]string{"KUBERNETES_SERVICE_", "KUBERNETES_PORT", "KUBERNETES_MASTER="}, func(prefix string) bool {
		return strings.HasPrefix(strings.ToUpper(setting), prefix)
	})
}
