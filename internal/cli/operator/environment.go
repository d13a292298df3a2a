package operator

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// environment takes out what leads to the cluster that we ourselves may run in.
// Of two settings of one variable, the later counts.
func (op *Operator) environment(inherited []string) []string {
	env := slices.DeleteFunc(slices.Clone(inherited), func(setting string) bool {
		return slices.ContainsFunc([]string{"KUBERNETES_SERVICE_", "KUBERNETES_PORT", "KUBERNETES_MASTER="}, func(prefix string) bool {
			return strings.HasPrefix(strings.ToUpper(setting), prefix)
		})
	})
	env = append(env, "KUBECONFIG="+op.kubeconfig(), "HOME="+op.home(), "USERPROFILE="+op.home())
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		env = append(env, name+"="+op.temp())
	}
	// Clients in other languages send even loopback traffic to a proxy.
	direct := strings.Trim(cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))+",127.0.0.1", ",")
	return append(env, "NO_PROXY="+direct, "no_proxy="+direct)
}

// makeHome makes a home that is the user's in all but .kube, since some programs
// read ~/.kube/config whatever KUBECONFIG says. Interpreters and build tools
// still find their files.
func makeHome(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, ".kube"), 0o700); err != nil {
		return err
	}
	home, _ := os.UserHomeDir()
	entries, _ := os.ReadDir(home) // a user may have no home
	for _, e := range entries {
		_ = os.Symlink(filepath.Join(home, e.Name()), filepath.Join(dir, e.Name())) // it fails for .kube, and on Windows may for all
	}
	return nil
}
