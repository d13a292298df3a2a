package trace

import "slices"

// Follow returns the strategy that makes the given choices and no others.
func Follow(choices []Choice) Strategy {
	f := follower{}
	for _, c := range choices {
		f[c.Point] = append(f[c.Point], c)
	}
	return f
}

// A follower holds the choices that are still to be made at each point, in order.
type follower map[Point][]Choice

func (f follower) Choose(o *Offer) (Choice, bool) {
	for i, c := range f[o.Point] {
		if !slices.Contains(o.Moves, c.Do) {
			continue
		}
		if c.Do != Delay {
			f[o.Point] = slices.Delete(f[o.Point], i, i+1)
			return c, true
		}
		if c.Turns == 0 || o.Passed < c.Turns {
			return c, true
		}
	}
	return Choice{}, false
}
