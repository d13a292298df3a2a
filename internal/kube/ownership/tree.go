package ownership

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// maxTreeLines keeps the drawing of a huge family readable.
const maxTreeLines = 200

// Tree draws root and its descendants, one a line. Root need not be in the
// graph. If note is not nil, what it returns follows each object's name.
func (g *Graph) Tree(root Object, note func(Object) string) string {
	var out strings.Builder
	drawn := map[types.UID]bool{}
	lines := 0
	var draw func(o Object, branch, indent string)
	draw = func(o Object, branch, indent string) {
		if lines++; lines > maxTreeLines {
			return
		}
		out.WriteString(branch + o.String())
		if drawn[o.GetUID()] {
			out.WriteString(" (see above)\n")
			return
		}
		drawn[o.GetUID()] = true
		if note != nil {
			if text := note(o); text != "" {
				out.WriteString(" (" + text + ")")
			}
		}
		out.WriteByte('\n')
		dependents := g.Dependents(o.GetUID())
		for i, d := range dependents {
			if i < len(dependents)-1 {
				draw(d, indent+"├─ ", indent+"│  ")
			} else {
				draw(d, indent+"└─ ", indent+"   ")
			}
		}
	}
	draw(root, "", "")
	if lines > maxTreeLines {
		fmt.Fprintf(&out, "… and %d more objects\n", 1+len(g.Descendants(root.GetUID()))-len(drawn))
	}
	return out.String()
}
