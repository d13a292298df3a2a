package findings

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/manifest"
)

const (
	// AcceptedName is the name of the file of accepted findings, in the folder of the replay files.
	AcceptedName = "accepted.yaml"
	// acceptedVersion is the format that this release reads and writes.
	acceptedVersion = 1
	maxAcceptedSize = 1 << 20
)

const emptyFile = `# The findings of Seatrial that this project has chosen to live with. Commit this file.
# Give each a reason. Delete a line, and its finding fails again.
version: 1
accepted: []
`

// An Entry is one line of the file: a cause that no longer fails.
type Entry struct {
	// Test names the test or the case that it holds for. If it is empty, the entry holds for all.
	Test   string `yaml:"test,omitempty"`
	Cause  `yaml:",inline"`
	Reason string `yaml:"reason"`
	// Line is where it stands in the file.
	Line int `yaml:"-"`
}

// Accepted holds the entries that apply to one test.
type Accepted []Entry

// Index returns the position of the entry that accepts o, or -1.
func (a Accepted) Index(o Occurrence) int {
	return slices.IndexFunc(a, func(e Entry) bool { return e.Explains(o) })
}

// ReadAccepted returns a test's entries in the file at path, which need not exist.
func ReadAccepted(path, test string) (Accepted, error) {
	_, _, entries, err := load(path)
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Test != "" && e.Test != test }), err
}

var writing sync.Mutex // tests of one package share the file

// Accept adds a test's causes to the file at path. It keeps the entries and comments that are there.
func Accept(path, test string, causes []Cause) error {
	writing.Lock()
	defer writing.Unlock()
	document, list, _, err := load(path)
	if err != nil {
		return err
	}
	list.Kind, list.Tag, list.Value, list.Style = yaml.SequenceNode, "", "", 0
	for _, c := range causes {
		line := &yaml.Node{}
		if err := line.Encode(Entry{Test: test, Cause: c}); err != nil {
			return err
		}
		line.Style = yaml.FlowStyle
		list.Content = append(list.Content, line)
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(document), encoder.Close()); err != nil {
		return err
	}
	return trace.WriteWhole(path, out.Bytes())
}

// load returns the file as a tree, the node of its list, and the list's entries.
func load(path string) (document, list *yaml.Node, entries Accepted, err error) {
	data, err := manifest.ReadFile(nil, path)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = []byte(emptyFile), nil
	}
	if err == nil {
		document, list, entries, err = decode(data)
	}
	if err != nil {
		err = fmt.Errorf("the accepted findings in %s: %w", path, err)
	}
	return document, list, entries, err
}

func decode(data []byte) (document, list *yaml.Node, entries Accepted, err error) {
	if len(data) > maxAcceptedSize {
		return nil, nil, nil, fmt.Errorf("the file is larger than the limit of %d bytes", maxAcceptedSize)
	}
	if err := manifest.OneDocument(data); err != nil {
		return nil, nil, nil, err
	}
	document = &yaml.Node{}
	var head struct {
		Version int `yaml:"version"`
	}
	if err := errors.Join(yaml.Unmarshal(data, document), yaml.Unmarshal(data, &head)); err != nil {
		return nil, nil, nil, err
	}
	if head.Version != acceptedVersion {
		return nil, nil, nil, fmt.Errorf(
			"it needs the line \"version: %d\", which is the format that this release of Seatrial reads", acceptedVersion)
	}
	var file struct {
		Version  int      `yaml:"version"`
		Accepted Accepted `yaml:"accepted"`
	}
	strict := yaml.NewDecoder(bytes.NewReader(data))
	strict.KnownFields(true)
	if err := strict.Decode(&file); err != nil {
		return nil, nil, nil, err
	}
	keys := document.Content[0].Content
	i := slices.IndexFunc(keys, func(n *yaml.Node) bool { return n.Value == "accepted" })
	if i < 0 || len(keys[i+1].Content) != len(file.Accepted) {
		return nil, nil, nil, errors.New("it needs the key \"accepted\", with a list that has no empty item")
	}
	list = keys[i+1]
	for i := range file.Accepted {
		e := &file.Accepted[i]
		if e.Line = list.Content[i].Line; e.validate() != nil {
			return nil, nil, nil, fmt.Errorf("line %d: %w", e.Line, e.validate())
		}
	}
	return document, list, file.Accepted, nil
}

func (e Entry) validate() error {
	switch {
	case !slices.Contains(trace.Checks, e.Check):
		return fmt.Errorf("%q is not a check; those are %v", e.Check, trace.Checks)
	case !slices.Contains(trace.Harms, e.Harm):
		return fmt.Errorf("%q is not a harm; those are %v", e.Harm, trace.Harms)
	case len(e.After) == 0:
		return errors.New("\"after\" must list what provokes the finding")
	}
	return nil
}
