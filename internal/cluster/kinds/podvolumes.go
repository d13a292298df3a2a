package kinds

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var fileFields = []string{
	"metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid",
}

// volumes checks a Pod's volumes and returns the names of the sound ones.
func (r *report) volumes(list *field.Path, volumes []corev1.Volume) seen[string] {
	if len(volumes) == 0 {
		return nil
	}
	sound := seen[string]{}
	for i, v := range each(volumes) {
		at, before := list.Index(i), len(r.errs)
		r.volumeSource(at, &v.VolumeSource)
		r.mandatory(at.Child("name"), v.Name, dnsLabel)
		if sound[v.Name] {
			r.add(field.Duplicate(at.Child("name"), v.Name))
		}
		if len(r.errs) == before {
			sound[v.Name] = true
		}
	}
	return sound
}

func (r *report) volumeSource(at *field.Path, v *corev1.VolumeSource) {
	choice := union{report: r, at: at, what: "volume type"}
	if choice.takes("emptyDir", v.EmptyDir != nil) && v.EmptyDir.SizeLimit != nil && v.EmptyDir.SizeLimit.Sign() < 0 {
		r.forbidden(at.Child("emptyDir", "sizeLimit"), "SizeLimit field must be a valid resource quantity")
	}
	if choice.takes("hostPath", v.HostPath != nil) {
		r.hostPath(at.Child("hostPath"), v.HostPath)
	}
	if choice.takes("secret", v.Secret != nil) {
		r.present(at.Child("secret", "secretName"), v.Secret.SecretName)
		r.keyFiles(at.Child("secret"), v.Secret.DefaultMode, v.Secret.Items)
	}
	if choice.takes("nfs", v.NFS != nil) {
		r.nfs(at.Child("nfs"), v.NFS)
	}
	if choice.takes("persistentVolumeClaim", v.PersistentVolumeClaim != nil) {
		r.present(at.Child("persistentVolumeClaim", "claimName"), v.PersistentVolumeClaim.ClaimName)
	}
	if choice.takes("downwardAPI", v.DownwardAPI != nil) {
		r.fileMode(at.Child("downwardAPI", "defaultMode"), v.DownwardAPI.DefaultMode)
		r.downwardFiles(at.Child("downwardAPI"), v.DownwardAPI.Items)
	}
	if choice.takes("configMap", v.ConfigMap != nil) {
		r.present(at.Child("configMap", "name"), v.ConfigMap.Name)
		r.keyFiles(at.Child("configMap"), v.ConfigMap.DefaultMode, v.ConfigMap.Items)
	}
	if choice.takes("projected", v.Projected != nil) {
		r.projected(at.Child("projected"), v.Projected)
	}
	if choice.takes("csi", v.CSI != nil) {
		r.csiDriver(at.Child("csi", "driver"), v.CSI.Driver)
	}
	if choice.takes("ephemeral", v.Ephemeral != nil) {
		if at, claim := at.Child("ephemeral", "volumeClaimTemplate"), v.Ephemeral.VolumeClaimTemplate; claim == nil {
			r.required(at, "")
		} else {
			r.claimSpec(at.Child("spec"), &claim.Spec)
		}
	}
}

func (r *report) csiDriver(at *field.Path, name string) {
	r.present(at, name)
	r.format(at, strings.ToLower(name), dnsSubdomain)
}

func (r *report) hostPath(at *field.Path, source *corev1.HostPathVolumeSource) {
	if !r.present(at.Child("path"), source.Path) {
		return
	}
	r.noBacksteps(at.Child("path"), source.Path)
	optionalOneOf(r, at.Child("type"), source.Type, corev1.HostPathUnset,
		corev1.HostPathBlockDev, corev1.HostPathCharDev, corev1.HostPathDirectory,
		corev1.HostPathDirectoryOrCreate, corev1.HostPathFile, corev1.HostPathFileOrCreate, corev1.HostPathSocket)
}

func (r *report) nfs(at *field.Path, source *corev1.NFSVolumeSource) {
	r.present(at.Child("server"), source.Server)
	r.present(at.Child("path"), source.Path)
	if !path.IsAbs(source.Path) {
		r.invalid(at.Child("path"), source.Path, "must be an absolute path")
	}
}

func (r *report) projected(at *field.Path, v *corev1.ProjectedVolumeSource) {
	r.fileMode(at.Child("defaultMode"), v.DefaultMode)
	paths := seen[string]{}
	keys := func(from *field.Path, name string, files []corev1.KeyToPath) {
		r.present(from.Child("name"), name)
		r.keyFiles(from, nil, files)
		for _, file := range files {
			if file.Path != "" && paths.again(file.Path) {
				r.invalid(at, name, "conflicting duplicate paths")
			}
		}
	}
	for i, source := range each(v.Sources) {
		from := at.Child("sources").Index(i)
		if s := source.Secret; s != nil {
			keys(from.Child("secret"), s.Name, s.Items)
		}
		if s := source.ConfigMap; s != nil {
			keys(from.Child("configMap"), s.Name, s.Items)
		}
		if s := source.DownwardAPI; s != nil {
			r.downwardFiles(from.Child("downwardAPI"), s.Items)
		}
		if s := source.ServiceAccountToken; s != nil {
			r.tokenLife(from.Child("serviceAccountToken"), s.ExpirationSeconds)
			r.present(at.Child("path"), s.Path)
		}
		if count(source.Secret != nil, source.ConfigMap != nil,
			source.DownwardAPI != nil, source.ServiceAccountToken != nil) > 1 {
			r.forbidden(from, "may not specify more than 1 volume type per source")
		}
	}
}

func (r *report) tokenLife(token *field.Path, seconds *int64) {
	if seconds != nil && *seconds < 600 {
		r.invalid(token.Child("expirationSeconds"), *seconds, "may not specify a duration less than 10 minutes")
	}
}

func (r *report) keyFiles(at *field.Path, mode *int32, files []corev1.KeyToPath) {
	r.fileMode(at.Child("defaultMode"), mode)
	for i, file := range files {
		at := at.Child("items").Index(i)
		r.present(at.Child("key"), file.Key)
		r.present(at.Child("path"), file.Path)
		r.relativePath(at.Child("path"), file.Path)
		r.fileMode(at.Child("mode"), file.Mode)
	}
}

func (r *report) downwardFiles(at *field.Path, files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		r.present(at.Child("path"), file.Path)
		r.relativePath(at.Child("path"), file.Path)
		r.fieldRef(at.Child("fieldRef"), file.FieldRef, fileFields)
		if file.FieldRef == nil && file.ResourceFieldRef == nil {
			r.required(at, "one of fieldRef and resourceFieldRef is required")
		}
	}
}

func (r *report) fileMode(at *field.Path, mode *int32) {
	if mode != nil && (*mode < 0 || *mode > 0o777) {
		r.invalid(at, *mode, "must be a number between 0 and 0777 (octal), both inclusive")
	}
}

func (r *report) relativePath(at *field.Path, name string) {
	if path.IsAbs(name) {
		r.invalid(at, name, "must be a relative path")
	}
	r.noBacksteps(at, name)
}

func (r *report) noBacksteps(at *field.Path, name string) {
	if strings.Contains(name, "..") && slices.Contains(strings.Split(name, "/"), "..") {
		r.invalid(at, name, "must not contain '..'")
	}
}

func (r *report) mounts(container *field.Path, c *corev1.Container, volumes seen[string]) {
	list, paths := container.Child("volumeMounts"), seen[string]{}
	for i, m := range each(c.VolumeMounts) {
		at := list.Index(i)
		r.present(at.Child("name"), m.Name)
		if !volumes[m.Name] {
			r.add(field.NotFound(at.Child("name"), m.Name))
		}
		r.present(at.Child("mountPath"), m.MountPath)
		if paths.again(m.MountPath) {
			r.invalid(at.Child("mountPath"), m.MountPath, "must be unique")
		}
		r.relativePath(list.Child("subPath"), m.SubPath)
		if m.SubPath != "" && m.SubPathExpr != "" {
			r.invalid(at.Child("subPathExpr"), m.SubPathExpr, "subPathExpr and subPath are mutually exclusive")
		}
		r.relativePath(list.Child("subPathExpr"), m.SubPathExpr)
		optionalOneOf(r, list.Child("mountPropagation"), m.MountPropagation,
			corev1.MountPropagationBidirectional, corev1.MountPropagationHostToContainer, corev1.MountPropagationNone)
		privileged := c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
		if ptr.Deref(m.MountPropagation, "") == corev1.MountPropagationBidirectional && !privileged {
			r.forbidden(list.Child("mountPropagation"),
				"Bidirectional mount propagation is available only to privileged containers")
		}
	}
	for i, device := range c.VolumeDevices {
		if !volumes[device.Name] {
			r.add(field.NotFound(container.Child("volumeDevices").Index(i).Child("name"), device.Name))
		}
	}
}
