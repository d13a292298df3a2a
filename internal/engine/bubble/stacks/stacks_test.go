package stacks

import "testing"

func TestHeadersOfEachGoVersion(t *testing.T) {
	for _, c := range []struct {
		header, state string
		bubble        uint64
		run, after    string
	}{
		{`goroutine 7 [running]:`, "running", 0, "", ""},
		{`goroutine 7 [select (durable), 2 minutes, synctest bubble 12]:`, "select (durable)", 12, "", ""},
		{`goroutine 7 gp=0xc0 m=0 mp=0x6e [running, synctest bubble 3]:`, "running", 3, "", ""},
		// Go 1.26
		{`goroutine 7 [IO wait labels:{"after": "a.go:1", "run": "5"}]:`, "IO wait", 0, "5", "a.go:1"},
		{`goroutine 7 [sleep, synctest bubble 2 labels:{"after": "run: 9, \"x\"]", "run": "5"}]:`,
			"sleep", 2, "5", `run: 9, "x"]`},
		// Go 1.27
		{`goroutine 7 [IO wait] {after: "a.go:1", run: 5}:`, "IO wait", 0, "5", "a.go:1"},
		{`goroutine 7 [runnable] {after: , run: 5}:`, "runnable", 0, "5", ""},
		{`goroutine 7 [runnable] {after: "synctest bubble 4"}:`, "runnable", 0, "", "synctest bubble 4"},
	} {
		g := Parse(c.header)[0]
		if g.ID != 7 || g.State != c.state || g.Bubble != c.bubble ||
			g.Label("run") != c.run || g.Label("after") != c.after {
			t.Errorf("%s\nwas read as %+v, run %q, after %q", c.header, g, g.Label("run"), g.Label("after"))
		}
	}
}
