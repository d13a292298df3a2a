package trace

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func sampleFile() File {
	delay := Choice{Do: Delay, Point: Point{After: 1, Name: "event Secret default/* added", Skip: 2}}
	delay.For.Duration = 3 * time.Second
	return File{
		Version: 1, Check: NoDuplicates, Steps: []string{"create Widget default/app"},
		Plan: Plan{Seed: 1<<64 - 1, Choices: []Choice{delay}},
	}
}

func encoded(t testing.TB) []byte {
	data, err := sampleFile().Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestAFileSurvivesEditorsAndPlatforms(t *testing.T) {
	clean := string(encoded(t))
	utf16 := []byte{0xff, 0xfe}
	for _, r := range clean {
		utf16 = append(utf16, byte(r), 0)
	}
	for name, text := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + clean, "UTF-16": string(utf16),
		"document markers": "---\n" + clean + "---\n", "no final newline": strings.TrimSpace(clean),
		"trailing spaces": strings.ReplaceAll(clean, "\n", "  \n"),
	} {
		if got, err := Decode([]byte(text)); err != nil || !reflect.DeepEqual(got, sampleFile()) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAFileCutShortAnywhereIsRefused(t *testing.T) {
	data := bytes.TrimSpace(encoded(t))
	for n := range data {
		if _, err := Decode(data[:n]); err == nil {
			t.Errorf("the first %d bytes were accepted", n)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	for _, c := range []struct{ old, new, says string }{
		{"version: 1", "version: 3\nnovelty: true", "format version 3"},
		{"do: delay", "do: dally", `unknown move "dally"`},
		{"skip: 2", "skipp: 2", `unknown field "skipp"`},
		{"skip: 2", "skip: -2", "negative"},
		{"skip: 2", "skip: 2\n    skip: 3", "repeats line"},
		{"for: 3s", "for: 3h", "a delay lasts"},
		{"afterStep: 1", "afterStep: 7", "no step 7"},
		{"check: no-duplicates", "check: none", `unknown check "none"`},
		{"plan:", "<<<<<<< HEAD\nplan:", "line"},
		{"version: 1\n", "version: 1\n---\nversion: 1\n", "more than one document"},
		{"steps:", "# " + strings.Repeat("x", MaxFileSize) + "\nsteps:", "limit"},
	} {
		_, err := Decode(bytes.Replace(encoded(t), []byte(c.old), []byte(c.new), 1))
		if err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("want an error with %q, got %v", c.says, err)
		}
	}
}

func TestAnyPlanRoundTrips(t *testing.T) {
	choice := rapid.Custom(func(t *rapid.T) Choice {
		count := rapid.IntRange(0, 1000)
		return Choice{
			Do: rapid.SampledFrom(Moves).Draw(t, "do"), Turns: count.Draw(t, "turns"), Back: count.Draw(t, "back"),
			Point: Point{Name: rapid.StringMatching(`[ -~é\n]{1,40}`).Draw(t, "at"), Skip: count.Draw(t, "skip")},
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := sampleFile()
		want.Plan = Plan{
			Seed: rapid.Uint64Min(1).Draw(t, "seed"), Choices: rapid.SliceOfN(choice, 1, 5).Draw(t, "choices"),
		}
		data, err := want.Encode()
		if got, errDecode := Decode(data); err != nil || errDecode != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v (%v, %v) from\n%s", got, err, errDecode, data)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(encoded(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Decode(data)
		if err != nil {
			return
		}
		if again, err := file.Encode(); err != nil {
			t.Fatal(err)
		} else if _, err := Decode(again); err != nil {
			t.Fatalf("what was accepted does not survive saving: %v", err)
		}
	})
}
