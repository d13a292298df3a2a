package trace

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestARefusalLastsWhileTheWriteHasAReason(t *testing.T) {
	secret := func(name string) Key { return Key{Kind: "Secret", Namespace: "team", Name: name} }
	child, sibling := secret("db-x7k2"), secret("db-login")
	namespace, elsewhere := Key{Kind: "Namespace", Name: "team"}, Key{Kind: "Namespace", Name: "team", Cluster: "other"}
	refused := func(verb string) *Entry {
		return &Entry{Role: Controller, Verb: verb, Key: child, Failure: "no", Refusal: errors.New("no")}
	}
	again := func(at time.Duration) *Entry {
		e := refused("create")
		e.At = at
		return e
	}
	made := func(by Role, key Key) *Entry {
		return &Entry{Role: by, Verb: "create", Key: key, Changes: []Change{{Key: key, New: &corev1.Secret{}}}}
	}
	removed := func(key Key) *Entry {
		return &Entry{Role: Builtin, Verb: "delete", Key: key, Changes: []Change{{Key: key, Old: &corev1.Secret{}}}}
	}
	for name, c := range map[string]struct {
		history []*Entry
		lasting int
	}{
		"it is repeated":                     {[]*Entry{refused("create"), refused("create")}, 1},
		"it then succeeds":                   {[]*Entry{refused("create"), made(Controller, child)}, 0},
		"it succeeds with a new random name": {[]*Entry{refused("create"), made(Controller, secret("db-9q4m"))}, 0},
		"another write succeeds":             {[]*Entry{refused("create"), made(Controller, sibling)}, 1},
		"the user changes something":         {[]*Entry{refused("create"), made(User, sibling)}, 0},
		"the object goes":                    {[]*Entry{refused("patch"), removed(child)}, 0},
		"the object that had its name goes":  {[]*Entry{refused("create"), removed(child)}, 1},
		"another object goes":                {[]*Entry{refused("patch"), removed(sibling)}, 1},
		"the namespace goes":                 {[]*Entry{refused("create"), removed(namespace)}, 0},
		"the namespace has just gone":        {[]*Entry{removed(namespace), refused("create")}, 0},
		"it is the first since then":         {[]*Entry{removed(namespace), again(time.Minute)}, 0},
		"it is soon given up":                {[]*Entry{removed(namespace), again(0), again(raceTime / 2)}, 0},
		"it is not given up":                 {[]*Entry{removed(namespace), again(0), again(raceTime / 2), again(raceTime)}, 1},
		"that of another cluster has gone":   {[]*Entry{removed(elsewhere), refused("create")}, 1},
		"the namespace is back":              {[]*Entry{removed(namespace), made(Controller, namespace), refused("create")}, 1},
		"it went before the user's change":   {[]*Entry{removed(namespace), made(User, sibling), refused("create")}, 1},
	} {
		var r Refusals
		for _, e := range c.history {
			r.Note(e)
		}
		if len(r.Lasting) != c.lasting {
			t.Errorf("%s: %d refusals last, not %d", name, len(r.Lasting), c.lasting)
		}
	}
}
