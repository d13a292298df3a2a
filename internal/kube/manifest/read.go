package manifest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Read returns the objects in the given files and folders, in order. A nil
// fsys means the operating system's files. A path that is missing, or that
// holds no object, is an error.
func Read(fsys fs.FS, paths ...string) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, p := range paths {
		before := len(all)
		err := eachFile(fsys, p, func(name string) error {
			data, err := ReadFile(fsys, name)
			if err != nil {
				return err
			}
			objects, err := Parse(name, data)
			all = append(all, objects...)
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(all) == before {
			return nil, nothingIn(fsys, p, "object")
		}
	}
	return all, nil
}

// Digest returns a hash of all that [Read] would parse in the operating system's files, to keep what comes of it by.
func Digest(paths ...string) (sum [sha256.Size]byte, err error) {
	digest := sha256.New()
	for _, p := range paths {
		err := eachFile(nil, p, func(name string) error {
			data, err := ReadFile(nil, name)
			fmt.Fprintln(digest, p, len(data))
			digest.Write(data)
			return err
		})
		if err != nil {
			return sum, err
		}
		fmt.Fprintln(digest, p)
	}
	return [sha256.Size]byte(digest.Sum(nil)), nil
}

// ReadFile returns the bytes of one file, refusing one past [MaxFileSize]. A
// nil fsys means the operating system's files.
func ReadFile(fsys fs.FS, name string) ([]byte, error) {
	fsys, name = resolve(fsys, name)
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("%s: %w", name, errTooLarge)
	}
	return data, nil
}

// osFS opens operating system paths, absolute and relative alike, which
// os.DirFS does not.
type osFS struct{}

func (osFS) Open(name string) (fs.File, error)     { return os.Open(name) }
func (osFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

func resolve(fsys fs.FS, name string) (fs.FS, string) {
	if fsys == nil || fsys == (osFS{}) {
		return osFS{}, filepath.ToSlash(name)
	}
	return fsys, path.Clean(name)
}

// eachFile visits the file p, or the manifests directly in the folder p.
func eachFile(fsys fs.FS, p string, visit func(name string) error) error {
	fsys, p = resolve(fsys, p)
	info, err := fs.Stat(fsys, p)
	if err != nil {
		return err
	}
	names := []string{p}
	if info.IsDir() {
		entries, err := fs.ReadDir(fsys, p)
		if err != nil {
			return err
		}
		names = nil
		for _, e := range entries {
			if !e.IsDir() && isManifest(e.Name()) {
				names = append(names, path.Join(p, e.Name()))
			}
		}
	}
	for _, name := range names {
		if err := visit(name); err != nil {
			return err
		}
	}
	return nil
}

func isManifest(name string) bool {
	name = strings.ToLower(name)
	ext := path.Ext(name)
	return slices.Contains([]string{".yaml", ".yml", ".json"}, ext) &&
		!strings.HasPrefix(name, ".") &&
		!slices.Contains([]string{"kustomization", "kustomizeconfig"}, strings.TrimSuffix(name, ext))
}

// ErrEmpty is wrapped by the error for a path that has nothing of what was wanted.
var ErrEmpty = errors.New("holds no")

// nothingIn reports an empty path, and points at the subfolders where what was
// meant usually is.
func nothingIn(fsys fs.FS, p, what string) error {
	fsys, p = resolve(fsys, p)
	entries, _ := fs.ReadDir(fsys, p) // a file has none
	var folders []string
	for _, e := range entries {
		if e.IsDir() {
			folders = append(folders, path.Join(p, e.Name()))
		}
	}
	if len(folders) > 0 {
		return fmt.Errorf("%s %w %s; subfolders are read only when named: %s",
			p, ErrEmpty, what, strings.Join(folders, ", "))
	}
	return fmt.Errorf("%s %w %s", p, ErrEmpty, what)
}
