package object

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kinds that the keeper treats specially.
var (
	Secret    = schema.GroupKind{Kind: "Secret"}
	ConfigMap = schema.GroupKind{Kind: "ConfigMap"}
)

// FoldStringData moves a Secret's write-only stringData into its data, as the
// API server does, so that the Secret can be compared with a stored one.
func FoldStringData(secret map[string]any) {
	plain, _ := secret["stringData"].(map[string]any)
	data, _ := secret["data"].(map[string]any)
	for key, value := range plain {
		text, ok := value.(string)
		if !ok {
			continue // left for the API server to refuse
		}
		if data == nil {
			data = map[string]any{}
			secret["data"] = data
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		delete(plain, key)
	}
	if plain != nil && len(plain) == 0 {
		delete(secret, "stringData")
	}
}
