package trace

import (
	"regexp"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// Follow returns the strategy that makes the given choices and no others.
func Follow(choices []Choice) Strategy {
	f := follower{choices: map[Point][]Choice{}}
	for _, c := range choices {
		f.choices[c.Point] = append(f.choices[c.Point], c)
		if strings.Contains(c.Name, redact.Hidden) {
			f.hidden = append(f.hidden, c.Point)
		}
	}
	return f
}

type follower struct {
	// choices holds those that are still to be made at each point, in order.
	choices map[Point][]Choice
	// hidden holds the points from whose names the value of a Secret was left out.
	hidden []Point
}

// resolve returns the name under which the plan knows a point.
func (f follower) resolve(p Point) Point {
	if i := slices.IndexFunc(f.hidden, p.Is); i >= 0 {
		return f.hidden[i]
	}
	return p
}

// Is reports whether p is the stored point, in whose name a hidden value stands for any text.
func (p Point) Is(stored Point) bool {
	if !strings.Contains(stored.Name, redact.Hidden) || p.After != stored.After || p.Skip != stored.Skip {
		return p == stored
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(stored.Name), redact.Hidden, ".*")
	matched, _ := regexp.MatchString("(?s)^"+pattern+"$", p.Name) // a name that is no valid text matches nothing
	return matched
}

func (f follower) Choose(o *Offer) (Choice, bool) {
	point := f.resolve(o.Point)
	for i, c := range f.choices[point] {
		if !slices.Contains(o.Moves, c.Do) {
			continue
		}
		if c.Do != Delay {
			f.choices[point] = slices.Delete(f.choices[point], i, i+1)
			return c, true
		}
		if c.Turns == 0 || o.Passed < c.Turns {
			return c, true
		}
	}
	return Choice{}, false
}
