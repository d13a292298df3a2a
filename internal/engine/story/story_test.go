package story

import "testing"

func TestArrangeGivesEachOrderOnceAndKeepsGroupsApart(t *testing.T) {
	steps := []Step{
		{Name: "a"}, {Name: "b"}, {Name: "c", Joined: true},
		{Name: "d", Joined: true}, {Name: "e"}, {Name: "f", Joined: true},
	}
	seen := map[string]bool{}
	for order := range Orders(steps) {
		names := ""
		for i, s := range Arrange(steps, order) {
			if names += s.Name; s.Joined != steps[i].Joined {
				t.Errorf("order %d moves a group's start", order)
			}
		}
		if seen[names] = true; names[0] != 'a' || names[4] < 'e' || names[5] < 'e' || order == 0 && names != "abcdef" {
			t.Errorf("order %d is %s", order, names)
		}
	}
	if len(seen) != 12 {
		t.Errorf("got %d orders, want 12", len(seen))
	}
}
