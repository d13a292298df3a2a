package install

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/seatrial-dev/seatrial/internal/cli/mounts"
)

// certificateName fits the volumes and Secrets that commonly hold a server's certificate.
var certificateName = regexp.MustCompile(`(?i)cert|tls|webhook`)

// mount writes the files that the container would see, and returns where they are.
func (s *shipment) mount(own *workload, spec corev1.Container) (mounts.Table, error) {
	table := mounts.Table{}
	add := func(m corev1.VolumeMount, files map[string][]byte) error {
		dir := filepath.Join(s.dir, "volume-"+strconv.Itoa(len(table)))
		if !filepath.IsLocal(cmp.Or(m.SubPath, ".")) {
			return fmt.Errorf("the subPath %q leads out of its volume", m.SubPath)
		}
		table[path.Clean(m.MountPath)] = filepath.Join(dir, m.SubPath)
		return writeFiles(dir, files)
	}
	account := map[string][]byte{"namespace": []byte(own.GetNamespace())}
	if err := add(corev1.VolumeMount{MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"}, account); err != nil {
		return nil, err
	}
	for _, m := range spec.VolumeMounts {
		i := slices.IndexFunc(own.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name })
		if i < 0 {
			continue // a StatefulSet's claim
		}
		volume := own.pod.Spec.Volumes[i]
		files, err := s.files(own, volume)
		if err != nil {
			return nil, err
		}
		switch secret := volume.Secret; {
		case len(files) == 0 && secret != nil && certificateName.MatchString(volume.Name+" "+secret.SecretName):
			files, err = mounts.Certificate()
			s.remark("The Secret %s is not shipped with content, so %s holds a self-signed certificate.",
				secret.SecretName, m.MountPath)
		case len(files) == 0 && volume.EmptyDir == nil:
			s.remark("What the volume %s holds is not shipped, so %s is empty.", volume.Name, m.MountPath)
		case len(files) == 0: // such a volume often lies over /tmp, which should stay this machine's
			continue
		default:
			s.remark("The volume %s is mounted at %s.", volume.Name, m.MountPath)
		}
		if err == nil {
			err = add(m, files)
		}
		if err != nil {
			return nil, err
		}
	}
	return table, nil
}

// files returns what a volume holds, by path.
func (s *shipment) files(own *workload, volume corev1.Volume) (map[string][]byte, error) {
	var sources []corev1.VolumeProjection
	switch v := volume.VolumeSource; {
	case v.Projected != nil:
		sources = v.Projected.Sources
	case v.ConfigMap != nil:
		sources = append(sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: v.ConfigMap.LocalObjectReference, Items: v.ConfigMap.Items,
		}})
	case v.Secret != nil:
		sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: v.Secret.SecretName}, Items: v.Secret.Items,
		}})
	case v.DownwardAPI != nil:
		sources = append(sources,
			corev1.VolumeProjection{DownwardAPI: &corev1.DownwardAPIProjection{Items: v.DownwardAPI.Items}})
	}
	files := map[string][]byte{}
	for _, p := range sources {
		var source contentSource
		var items []corev1.KeyToPath
		switch {
		case p.ConfigMap != nil:
			source, items = contentSource{"ConfigMap", p.ConfigMap.Name}, p.ConfigMap.Items
		case p.Secret != nil:
			source, items = contentSource{"Secret", p.Secret.Name}, p.Secret.Items
		case p.DownwardAPI != nil:
			for _, item := range p.DownwardAPI.Items {
				if item.FieldRef != nil {
					files[item.Path] = []byte(own.field(item.FieldRef.FieldPath))
				}
			}
		}
		data, err := s.content(own, source)
		if err != nil {
			return nil, err
		}
		if len(items) == 0 {
			maps.Copy(files, data)
		}
		for _, item := range items {
			if value, found := data[item.Key]; found {
				files[item.Path] = value
			}
		}
	}
	return files, nil
}

func writeFiles(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, data := range files {
		file := filepath.Join(dir, name)
		if !filepath.IsLocal(name) {
			return fmt.Errorf("the file %q leads out of its volume", name)
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}
