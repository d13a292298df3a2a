// Package isolate keeps a process from the user's own clusters.
//
// Some programs read ~/.kube/config whatever KUBECONFIG says, and others prefer
// the cluster that they run in. So the child gets a home of its own, and none of
// the variables that lead to such a cluster.
package isolate

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
		// The present home may be such a folder itself, and may not last as long as this one.
		if target, err := filepath.EvalSymlinks(filepath.Join(home, e.Name())); err == nil {
			_ = os.Symlink(target, filepath.Join(string(h), e.Name())) // It fails for .kube, and on Windows may for all.
		}
	}
	return nil
}

// Environment returns this process's environment as the child is to have it.
// Of two settings of one variable, the later counts.
func (h Home) Environment() []string {
	// Clients in other languages send even loopback traffic to a proxy.
	direct := strings.Trim(cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))+",127.0.0.1", ",")
	inherited := slices.DeleteFunc(os.Environ(), leadsToCluster)
	return slices.Concat(buildFolders(), inherited, h.settings(), []string{"NO_PROXY=" + direct, "no_proxy=" + direct})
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
	return slices.ContainsFunc([]string{"KUBERNETES_SERVICE_", "KUBERNETES_PORT", "KUBERNETES_MASTER="},
		func(prefix string) bool {
			return strings.HasPrefix(strings.ToUpper(setting), prefix)
		})
}

// buildFolders returns settings that keep Go and Cargo at their real folders. Through a
// link their paths would differ in every run, and all dependencies would be compiled again.
var buildFolders = sync.OnceValue(func() (settings []string) {
	if home, err := os.UserHomeDir(); err == nil {
		settings = append(settings, "CARGO_HOME="+filepath.Join(home, ".cargo"))
	}
	ask := exec.Command("go", "env", "GOPATH", "GOCACHE")
	ask.Env = append(os.Environ(), "GOTOOLCHAIN=local")
	answer, _ := ask.Output() // Go may not be installed.
	if path, cache, ok := strings.Cut(strings.TrimSpace(string(answer)), "\n"); ok {
		settings = append(settings, "GOPATH="+path, "GOCACHE="+cache)
	}
	return settings
})
