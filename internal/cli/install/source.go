package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// StandardInput is the path that stands for standard input.
const StandardInput = "-"

// read returns the objects that one path gives.
func (o Options) read(ctx context.Context, path string) ([]*unstructured.Unstructured, error) {
	var text []byte
	var err error
	switch folder := filepath.Dir(path); {
	case path == StandardInput && o.Stdin != nil:
		path = "standard input"
		text, err = io.ReadAll(io.LimitReader(o.Stdin, manifest.MaxFileSize+1))
	case IsChart(path) || strings.HasSuffix(path, ".tgz"):
		text, err = o.helmTemplate(ctx, path)
	case filepath.Base(path) == "Chart.yaml":
		text, err = o.helmTemplate(ctx, folder)
	case IsKustomization(path):
		text, err = kustomize(path)
	case slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)):
		text, err = kustomize(folder)
	default:
		return o.readPlain(ctx, path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	objects, err := manifest.Parse(path, text)
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%s holds no object", path)
	}
	return objects, err
}

// readPlain reads a file, a pipe, or a folder with all its subfolders.
func (o Options) readPlain(ctx context.Context, path string) (all []*unstructured.Unstructured, err error) {
	entries, _ := os.ReadDir(path) // anything but a folder has none
	for _, e := range entries {
		if e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			objects, err := o.read(ctx, filepath.Join(path, e.Name()))
			if err != nil && !errors.Is(err, manifest.ErrEmpty) {
				return nil, err
			}
			all = append(all, objects...)
		}
	}
	objects, err := manifest.Read(nil, path)
	if errors.Is(err, manifest.ErrEmpty) && len(all) > 0 {
		err = nil
	}
	return append(objects, all...), err
}

func exists(elements ...string) bool {
	_, err := os.Stat(filepath.Join(elements...))
	return err == nil
}

// IsChart reports whether a folder is a Helm chart.
func IsChart(folder string) bool { return exists(folder, "Chart.yaml") }

// IsKustomization reports whether a folder is a kustomization.
func IsKustomization(folder string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		return exists(folder, name)
	})
}

func kustomize(folder string) ([]byte, error) {
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), folder)
	if err != nil {
		return nil, fmt.Errorf("building the kustomization: %w", err)
	}
	return resources.AsYaml()
}

// helmTemplate renders a chart with the user's helm, which contacts no cluster for that.
func (o Options) helmTemplate(ctx context.Context, chart string) ([]byte, error) {
	chart, err := filepath.Abs(chart) // helm takes a/b for a chart in a repository
	if err != nil {
		return nil, err
	}
	args := []string{"template", "operator", chart, "--include-crds", "--skip-tests", "--namespace", o.namespace()}
	for _, file := range o.Values {
		args = append(args, "--values="+file)
	}
	var complaint bytes.Buffer
	helm := exec.CommandContext(ctx, "helm", args...)
	helm.Stderr = &complaint
	text, err := helm.Output()
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("it is a Helm chart, and there is no helm on the PATH to render it")
	} else if err != nil {
		return nil, fmt.Errorf("helm template failed: %s", strings.TrimSpace(complaint.String()))
	}
	return text, nil
}
