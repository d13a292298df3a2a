// Package mounts maps the paths that a container would see to files on this machine.
package mounts

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"k8s.io/client-go/util/cert"
)

// A Table maps the place of each mount in a container to a file or folder here.
type Table map[string]string

// Path returns where a container's path is here. One that lies in no mount stays as it is.
func (t Table) Path(name string) string {
	clean := path.Clean(filepath.ToSlash(name))
	for place := clean; path.IsAbs(place) && place != "/"; place = path.Dir(place) {
		if here, mounted := t[place]; mounted {
			return filepath.Join(here, strings.TrimPrefix(clean, place))
		}
	}
	return name
}

var absolutePath = regexp.MustCompile(`(^|[=,])(/[^,=]*)`)

// Apply maps the paths in arguments, or in settings of the form NAME=value.
func (t Table) Apply(words []string) (mapped []string) {
	for _, word := range words {
		mapped = append(mapped, absolutePath.ReplaceAllStringFunc(word, func(match string) string {
			i := strings.Index(match, "/")
			return match[:i] + t.Path(match[i:])
		}))
	}
	return mapped
}

// Certificate returns the files of a Secret that holds a self-signed certificate for this machine.
// A process always gets the same one.
var Certificate = sync.OnceValues(func() (map[string][]byte, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return nil, fmt.Errorf("making a certificate: %w", err)
	}
	return map[string][]byte{"tls.crt": chain, "tls.key": key, "ca.crt": chain}, nil
})
