package matchers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/inject"
	"github.com/seatrial-dev/seatrial/internal/kube/ownership"
)

// Node is a wanted dependent in [OwnTree].
type Node struct {
	target   inject.Target
	children []Node
	times    int
	open     bool
	mistake  error
}

// Child wants one dependent of obj's kind, with exactly the given dependents of
// its own. If obj has a name, a generateName or a namespace, they must fit too.
func Child(obj client.Object, children ...Node) Node {
	target, err := inject.TargetOf(obj)
	if obj == nil {
		err = errors.New("the object is nil")
	}
	return Node{target: target, children: children, times: 1, mistake: err}
}

// Times wants n such dependents.
func (n Node) Times(times int) Node {
	if n.times = times; times < 0 {
		n.mistake = errors.New("the count is negative")
	}
	return n
}

// WithAnyChildren accepts whatever hangs from the dependent.
func (n Node) WithAnyChildren() Node {
	n.open = true
	return n
}

// OwnTree matches an owner whose dependents, and theirs, are exactly the given
// ones, in any order. With no arguments it matches one that owns nothing. It needs In.
func OwnTree(children ...Node) *ClusterMatcher {
	want := func() string { return listing("own exactly", drawNodes(children, ""), "own nothing") }
	return newClusterMatcher("OwnTree", want, func(r *reader) func(any) (verdict, error) {
		return onObject(func(owner object) (bool, string, error) {
			if err := mistakeIn(children); err != nil {
				return false, "", fmt.Errorf("a wanted child: %w", err)
			}
			s := r.survey()
			uid, err := s.addFamily(owner)
			if err != nil {
				return false, "", err
			}
			g := s.graph()
			root, _ := g.Get(uid)
			return owns(g, root, children), "its tree is" + indent(g.Tree(root, terminating)), nil
		})
	})
}

func mistakeIn(nodes []Node) (err error) {
	for _, n := range nodes {
		err = cmp.Or(err, n.mistake, mistakeIn(n.children))
	}
	return err
}

func owns(g *ownership.Graph, owner ownership.Object, want []Node) bool {
	var slots []Node
	for _, n := range want {
		slots = append(slots, slices.Repeat([]Node{n}, n.times)...)
	}
	have := g.Dependents(owner.GetUID())
	return len(have) == len(slots) && len(unpaired(len(slots), len(have), func(i, j int) bool {
		n, o := slots[i], have[j]
		return n.target.Matches(&inject.Call{
			Group: o.Kind.Group, Kind: o.Kind.Kind, Namespace: o.GetNamespace(), Name: o.GetName(),
		}) &&
			(n.open || owns(g, o, n.children))
	})) == 0
}

func drawNodes(nodes []Node, indent string) (lines []string) {
	for _, n := range nodes {
		line := indent + n.target.String()
		if n.times != 1 {
			line += fmt.Sprintf(" (%d times)", n.times)
		}
		if n.open {
			line += " (with any children)"
		}
		lines = append(append(lines, line), drawNodes(n.children, indent+"  ")...)
	}
	return lines
}

// terminating is the note on an object in a drawing.
func terminating(o ownership.Object) string {
	switch {
	case o.GetDeletionTimestamp() == nil:
		return ""
	case len(o.GetFinalizers()) == 0:
		return "terminating"
	}
	return "terminating, held by " + strings.Join(o.GetFinalizers(), ", ")
}
