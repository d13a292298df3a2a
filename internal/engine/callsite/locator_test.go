package callsite

import "testing"

func TestAFunctionKeepsItsNameThroughEdits(t *testing.T) {
	for name, want := range map[string]string{
		"example.com/op/internal/controller.(*Reconciler).ensure":         "controller.(*Reconciler).ensure",
		"example.com/op/internal/controller.(*Reconciler).ensure.func2.1": "controller.(*Reconciler).ensure",
		"example.com/op.Setup.wire.func3":                                 "op.wire",
		"example.com/op.wire.func1-range1":                                "op.wire",
		"example.com/op.(*Syncer[...]).Sync":                              "op.(*Syncer).Sync",
		"main.reconcile2":                                                 "main.reconcile2",
	} {
		if got := FunctionName(name); got != want {
			t.Errorf("%s: want %s, got %s", name, want, got)
		}
	}
}

func TestTheLineThatMattersIsPicked(t *testing.T) {
	at := func(file string, line int) Frame { return Frame{File: "/src/" + file, Line: line} }
	reconcile := at("app/controller.go", 1)
	calls := []struct {
		kind   string
		frames []Frame
		want   string
	}{
		// A helper with two callers, and a wrapper beneath it that has one.
		{
			"Pod", []Frame{at("util/client.go", 5), at("util/apply.go", 9), at("app/controller.go", 20), reconcile},
			"app/controller.go:20",
		},
		{
			"Service", []Frame{at("util/client.go", 5), at("util/apply.go", 9), at("app/controller.go", 30), reconcile},
			"app/controller.go:30",
		},
		// A loop over several kinds, which one line calls.
		{"Pod", []Frame{at("app/children.go", 4), reconcile}, "children.go:4"},
		{"Secret", []Frame{at("app/children.go", 4), reconcile}, "children.go:4"},
		// A function for one kind, which two lines call, in a file with a namesake.
		{"Job", []Frame{at("jobs/controller.go", 8), at("app/controller.go", 40)}, "jobs/controller.go:8"},
		{"Job", []Frame{at("jobs/controller.go", 8), at("app/controller.go", 50)}, "jobs/controller.go:8"},
	}
	var l Locator
	for _, c := range calls {
		l.Learn(c.frames, c.kind)
	}
	for _, c := range calls {
		if got, _ := l.Locate(c.frames); got != c.want {
			t.Errorf("%s: want %s, got %s", c.kind, c.want, got)
		}
	}
}
