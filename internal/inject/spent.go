package inject

import "slices"

// Spent reports whether no rule in force can fire again.
func (in *Injector) Spent() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return !slices.ContainsFunc(in.active, func(a *armed) bool { return !a.spent() })
}
