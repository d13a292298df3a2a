package checks

import "github.com/seatrial-dev/seatrial/internal/engine/trace"

// Names is the set of object names and label values that are the same in every run.
type Names map[string]bool

// LearnNames returns the names that two runs with different seeds and clocks share.
func LearnNames(a, b *trace.Run) Names {
	shared, inB := Names{}, namesIn(b)
	for name := range namesIn(a) {
		if inB[name] {
			shared[name] = true
		}
	}
	return shared
}

// Stable reports whether name is in the set. In a nil set every name is.
func (n Names) Stable(name string) bool { return n == nil || name == "" || n[name] }

func (n Names) steady(name string) string {
	if n.Stable(name) {
		return name
	}
	return "*"
}

func namesIn(run *trace.Run) Names {
	names := Names{}
	add := func(k trace.Key) { names[k.Namespace], names[k.Name] = true, true }
	for _, e := range run.History {
		add(e.Key)
		if e.Pass != nil {
			add(trace.Key{Namespace: e.Pass.Request.Namespace, Name: e.Pass.Request.Name})
		}
		for _, c := range e.Changes {
			if add(c.Key); c.New != nil {
				for _, value := range c.New.GetLabels() {
					names[value] = true
				}
			}
		}
	}
	for _, rest := range run.Rests {
		for key := range rest.Objects {
			add(key)
		}
	}
	return names
}
