package kinds

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var dataPath = field.NewPath("data")

func configMapRules() Rules {
	return Rules{
		Validate: checking(func(r *report, cm *corev1.ConfigMap) {
			size := checkKeys(r, dataPath, cm.Data) + checkKeys(r, field.NewPath("binaryData"), cm.BinaryData)
			for _, key := range slices.Sorted(maps.Keys(cm.BinaryData)) {
				if _, twice := cm.Data[key]; twice {
					r.invalid(dataPath.Key(key), key, "duplicate of key present in binaryData")
				}
			}
			if size > corev1.MaxSecretSize {
				r.add(field.TooLong(field.NewPath(""), "", corev1.MaxSecretSize))
			}
		}),
		ValidateUpdate: comparing(func(r *report, cm, old *corev1.ConfigMap) {
			if ptr.Deref(old.Immutable, false) {
				r.frozen("immutable", ptr.Deref(cm.Immutable, false))
				r.frozen("data", maps.Equal(cm.Data, old.Data))
				r.frozen("binaryData", maps.EqualFunc(cm.BinaryData, old.BinaryData, bytes.Equal))
			}
		}),
	}
}

// checkKeys checks the keys of a ConfigMap or Secret, and sums up the values.
func checkKeys[V string | []byte](r *report, at *field.Path, data map[string]V) (size int) {
	var bad []string
	for key, value := range data {
		size += len(value)
		if validation.IsConfigMapKey(key) != nil {
			bad = append(bad, key)
		}
	}
	slices.Sort(bad)
	for _, key := range bad {
		r.format(at.Key(key), key, validation.IsConfigMapKey)
	}
	return size
}

func (r *report) frozen(name string, unchanged bool) {
	if !unchanged {
		r.forbidden(field.NewPath(name), "field is immutable when `immutable` is set")
	}
}

func secretRules() Rules {
	return Rules{
		Default: on(func(s *corev1.Secret) {
			fill(&s.Type, corev1.SecretTypeOpaque)
			for key, value := range s.StringData {
				if s.Data == nil {
					s.Data = map[string][]byte{}
				}
				s.Data[key] = []byte(value)
			}
			s.StringData = nil
		}),
		Validate: checking((*report).secret),
		ValidateUpdate: comparing(func(r *report, s, old *corev1.Secret) {
			immutable(r, field.NewPath("type"), s.Type, old.Type)
			if ptr.Deref(old.Immutable, false) {
				r.frozen("immutable", ptr.Deref(s.Immutable, false))
				r.frozen("data", maps.EqualFunc(s.Data, old.Data, bytes.Equal))
			}
		}),
		Fields: selectable(func(s *corev1.Secret) fields.Set { return fields.Set{"type": string(s.Type)} }),
	}
}

func (r *report) secret(s *corev1.Secret) {
	if checkKeys(r, dataPath, s.Data) > corev1.MaxSecretSize {
		r.add(field.TooLong(dataPath, "", corev1.MaxSecretSize))
	}
	has := func(key string) bool { _, ok := s.Data[key]; return ok }
	need := func(keys ...string) {
		for _, key := range keys {
			if !has(key) {
				r.required(dataPath.Key(key), "")
			}
		}
	}
	needJSON := func(key string) {
		need(key)
		if err := json.Unmarshal(s.Data[key], &map[string]any{}); has(key) && err != nil {
			r.invalid(dataPath.Key(key), "<secret contents redacted>", err.Error())
		}
	}
	switch s.Type {
	case corev1.SecretTypeServiceAccountToken:
		r.present(metadataPath.Child("annotations").Key(corev1.ServiceAccountNameKey),
			s.Annotations[corev1.ServiceAccountNameKey])
	case corev1.SecretTypeDockercfg:
		needJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		needJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		if !has(corev1.BasicAuthUsernameKey) && !has(corev1.BasicAuthPasswordKey) {
			need(corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey)
		}
	case corev1.SecretTypeSSHAuth:
		if len(s.Data[corev1.SSHAuthPrivateKey]) == 0 {
			r.required(dataPath.Key(corev1.SSHAuthPrivateKey), "")
		}
	case corev1.SecretTypeTLS:
		need(corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}
}
