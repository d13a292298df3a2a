package trace

import "testing"

func TestASetbackLastsUntilItIsOvercome(t *testing.T) {
	create := func(name, failure string, moves ...Move) *Entry {
		e := &Entry{Role: Controller, Verb: "create", Key: Key{Name: name}, Failure: failure, Moves: moves}
		if failure == "" {
			e.Changes = []Change{{}}
		}
		return e
	}
	for name, c := range map[string]struct {
		history []*Entry
		lasts   bool
	}{
		"no fault":                  {[]*Entry{create("a", ""), create("b", "Forbidden")}, false},
		"a fault, and other work":   {[]*Entry{create("a", "Timeout", Timeout), create("b", "")}, true},
		"a fault, and a good retry": {[]*Entry{create("a", "Timeout", Timeout), create("a", "")}, false},
		"a retry to no effect": {
			[]*Entry{create("a", "Timeout", LostReply), {Role: Controller, Verb: "create", Key: Key{Name: "a"}}}, true,
		},
		"a crash":                   {[]*Entry{create("a", "", CrashAfter), create("a", "")}, true},
		"a lost race":               {[]*Entry{create("a", "AlreadyExists")}, true},
		"a lost race, and progress": {[]*Entry{create("a", "AlreadyExists"), create("b", "")}, false},
	} {
		if got := LastSetback(c.history) != nil; got != c.lasts {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
