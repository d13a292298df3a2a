package loopback

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ContextName names the cluster, the user and the context in a kubeconfig.
const ContextName = "seatrial"

// maxKubeconfig is several times the size of a kubeconfig that a server writes.
const maxKubeconfig = 16 << 10

// Kubeconfig returns the text of a kubeconfig for the server. The namespace may be empty.
func (s *Server) Kubeconfig(namespace string) ([]byte, error) {
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{ContextName: {Server: s.url, CertificateAuthorityData: s.ca}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{ContextName: {Token: s.token}},
		Contexts: map[string]*clientcmdapi.Context{
			ContextName: {Cluster: ContextName, AuthInfo: ContextName, Namespace: namespace},
		},
		CurrentContext: ContextName,
	})
}

// WriteKubeconfig writes a kubeconfig that only its owner can read. The file
// appears whole or not at all. The namespace may be empty.
func (s *Server) WriteKubeconfig(file, namespace string) error {
	return s.publish(file, namespace, os.Rename)
}

// CreateKubeconfig is like WriteKubeconfig, but fails with [fs.ErrExist] if the file exists.
func (s *Server) CreateKubeconfig(file string) error {
	return s.publish(file, "", func(draft, file string) error {
		if err := os.Link(draft, file); err == nil || errors.Is(err, fs.ErrExist) {
			return err
		}
		return os.Rename(draft, file) // The file system has no links.
	})
}

func (s *Server) publish(file, namespace string, move func(draft, file string) error) error {
	data, err := s.Kubeconfig(namespace)
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(file), ".kubeconfig")
	if err != nil {
		return fmt.Errorf("writing %s: %w", file, err)
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", file, err)
	}
	return move(draft.Name(), file)
}

// ReadKubeconfig returns the configuration in a file that a server wrote, and in which
// nothing but the namespace has changed since. For any other file it returns false.
func ReadKubeconfig(file string) (*rest.Config, bool) {
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxKubeconfig {
		return nil, false
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, false
	}
	config, err := clientcmd.Load(data)
	if err != nil {
		return nil, false
	}
	cluster, user, context := config.Clusters[ContextName], config.AuthInfos[ContextName], config.Contexts[ContextName]
	if cluster == nil || user == nil || context == nil || !strings.HasPrefix(cluster.Server, "https://127.0.0.1:") {
		return nil, false
	}
	author := &Server{url: cluster.Server, token: user.Token, ca: cluster.CertificateAuthorityData}
	written, err := author.Kubeconfig(context.Namespace)
	// Releases of kubectl differ in whether they write this line.
	plain := func(text []byte) []byte { return bytes.Replace(text, []byte("preferences: {}\n"), nil, 1) }
	return author.Config(), err == nil && bytes.Equal(plain(written), plain(data))
}
