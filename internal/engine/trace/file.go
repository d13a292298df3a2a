package trace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

// FormatVersion is the latest version of replay files.
// It adds derived stories to version 1, in which a file without one is still written.
const FormatVersion = 2

// MaxFileSize bounds a replay file, far above the few hundred bytes of a shrunk one.
const MaxFileSize = 1 << 20

// A File is a stored plan with what is needed to tell which scenario it is for.
// It holds names only, never the content of a user's object.
type File struct {
	Version int `json:"version"`
	// Check is the check that the plan broke when it was saved.
	Check Check `json:"check"`
	// Exploration counts the earlier calls of Explore in the same test.
	Exploration int      `json:"exploration,omitempty"`
	Steps       []string `json:"steps"`
	Plan        Plan     `json:"plan"`
}

// ReadFile reads and checks a replay file. Its errors name the file and the cause.
func ReadFile(path string) (File, error) {
	data, err := manifest.ReadFile(nil, path)
	if err != nil {
		return File{}, fmt.Errorf("replay file: %w", err)
	}
	file, err := Decode(data)
	if err != nil {
		return File{}, fmt.Errorf("replay file %s: %w", path, err)
	}
	return file, nil
}

// Decode parses and checks the content of a replay file.
func Decode(data []byte) (File, error) {
	if len(data) > MaxFileSize {
		return File{}, fmt.Errorf("larger than the limit of %d bytes", MaxFileSize)
	}
	if err := manifest.OneDocument(data); err != nil {
		return File{}, err
	}
	// The version is read alone first: a later format may have fields that this one lacks.
	var head struct {
		Version int `json:"version"`
	}
	if err := yaml.Unmarshal(data, &head); err != nil {
		return File{}, fmt.Errorf("damaged: %w", err)
	}
	switch {
	case head.Version == 0:
		return File{}, errors.New("damaged: it has no version (that is its last line, so it may be cut short)")
	case head.Version < 0 || head.Version > FormatVersion:
		return File{}, fmt.Errorf("has format version %d, and this release of Seatrial reads versions 1 to %d",
			head.Version, FormatVersion)
	}
	var f File
	if err := yaml.UnmarshalStrict(data, &f); err != nil {
		return File{}, fmt.Errorf("damaged: %w", err)
	}
	if err := f.validate(); err != nil {
		return File{}, fmt.Errorf("damaged: %w", err)
	}
	return f, nil
}

func (f File) validate() error {
	switch p := f.Plan; {
	case !slices.Contains(Checks, f.Check):
		return fmt.Errorf("unknown check %q", f.Check)
	case p.Probe != "" && p.Probe != ProbeReconcile && p.Probe != ProbeRestart:
		return fmt.Errorf("unknown probe %q", p.Probe)
	case p.Order < 0 || p.ProbeAfter < 0:
		return errors.New("order or probeAfter is negative")
	case p.Seed == 0:
		return errors.New("the plan has no seed")
	}
	steps := len(f.Steps)
	if story := f.Plan.Story; story != nil {
		if err := story.validate(steps); err != nil {
			return fmt.Errorf("its story: %w", err)
		}
		steps = len(story.Acts)
	}
	for i, c := range f.Plan.Choices {
		switch {
		case !slices.Contains(Moves, c.Do):
			return fmt.Errorf("choice %d: unknown move %q; the moves are %v", i+1, c.Do, Moves)
		case c.Name == "":
			return fmt.Errorf("choice %d: \"at\" is missing", i+1)
		case min(c.After, c.Skip, c.Turns, c.Back) < 0:
			return fmt.Errorf("choice %d: a count is negative", i+1)
		case c.After > steps:
			return fmt.Errorf("choice %d: there is no step %d", i+1, c.After)
		case c.For.Duration < 0 || c.For.Duration > MaxDelay:
			return fmt.Errorf("choice %d: a delay lasts from 0 to %v, not %v", i+1, MaxDelay, c.For.Duration)
		}
	}
	return nil
}

// Encode returns the file's content. Keys are sorted, so the version comes last
// and a file that is cut short is always noticed.
func (f File) Encode() ([]byte, error) {
	f.Version = FormatVersion
	if f.Plan.Story == nil {
		f.Version = 1
	}
	body, err := yaml.Marshal(f)
	const header = "# A Seatrial replay file. Commit it, and Explore runs it first from then on.\n"
	return append([]byte(header), body...), err
}

// WriteWhole stores data at path, whole or not at all, and makes its folder.
func WriteWhole(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	tmp, err := os.CreateTemp(dir, ".writing-*")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.Write(data)
	if err = errors.Join(err, tmp.Chmod(0o644), tmp.Close()); err != nil {
		return err
	}
	return os.Rename(tmp.Name(), path)
}
