package report_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/seatrial-dev/seatrial/internal/engine/report"
	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/testutil/tracetest"
)

const widget = "Widget w"

// failure blames the story's last entry for the loss of a Pod.
func failure(story func(*tracetest.Builder)) *report.Failure {
	v := trace.Violation{
		Check: trace.NoWrongDelete, Key: tracetest.Key("Pod p"), Harm: trace.Lost, Message: "Pod default/p is deleted",
	}
	run := tracetest.Build(0, func(b *tracetest.Builder) {
		story(b.Step().Put(widget, "").Reconcile(widget))
		v.Culprit = b.Last()
	})
	v.Entries = len(run.History)
	return &report.Failure{Run: run, Violations: []trace.Violation{v}, Origin: "a test", Command: "again"}
}

func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	for rest := text; len(parts) > 0; parts = parts[1:] {
		var found bool
		if _, rest, found = strings.Cut(rest, parts[0]); !found {
			t.Fatalf("want %q, in order, in:\n%s", parts[0], text)
		}
	}
}

func TestAFailureIsToldWithWhatItNeedsAndNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		story          func(*tracetest.Builder)
		has, hasNoneOf []string
	}{
		"no fault": {
			func(b *tracetest.Builder) { b.Put("Pod p", "").Get("Node n").Reconcile(widget).Delete("Pod p") },
			[]string{
				"seatrial: check no-wrong-delete failed: Pod default/p is deleted [lost, lasting; with no fault]\n",
				"create Pod", "delete Pod", "Replay:\n  again",
			},
			[]string{"Node"},
		},
		"a fault": {
			func(b *tracetest.Builder) { b.Put("Pod p", "").Fault(trace.LostReply).Delete("Pod p") },
			[]string{
				"; after a lost reply to create Pod at controller.go:7]", "^ FAULT: timeout, but the write was stored",
			}, nil,
		},
		"a delay, with its length": {
			func(b *tracetest.Builder) {
				b.Put("Pod p", "").Wait(6 * time.Second).Delete("Pod p").Fault(trace.Delay)
			},
			[]string{"after a late delete Pod", "delete Pod default/p, 6s later", "^ LATE"}, nil,
		},
		"a built-in controller's write that was read": {
			func(b *tracetest.Builder) {
				b.Put("Pod p", "").As("kubelet").Put("Node read", "").Put("Node unread", "").Reconcile(widget).
					Get("Node read").Delete("Pod p")
			},
			[]string{"kubelet", "create Node default/read", "delete Pod"}, []string{"unread"},
		},
		"a long stretch, with the culprit inside": {
			func(b *tracetest.Builder) {
				for i := range 100 {
					b.Put(fmt.Sprint("ConfigMap c", i), "")
				}
				b.Put("Pod p", "").Delete("Pod p")
			},
			[]string{"c0 ", "more lines", "c99 ", "delete Pod"}, []string{"c50 "},
		},
	} {
		t.Run(name, func(t *testing.T) {
			text := failure(c.story).Text()
			wantInOrder(t, text, c.has...)
			for _, part := range c.hasNoneOf {
				if strings.Contains(text, part) {
					t.Errorf("want no %q in:\n%s", part, text)
				}
			}
		})
	}
}

func TestTwentyFindingsStayReadable(t *testing.T) {
	r := &report.Report{Closing: "the last line"}
	for i := range 20 {
		f := failure(func(b *tracetest.Builder) { b.Put("Pod p", "").Delete("Pod p") })
		f.Advice, f.Violations[0].Message = i >= 15, fmt.Sprint("<b>number ", i)
		if i == 19 {
			f.Script = []string{"<b>a derived step"}
		}
		r.Findings = append(r.Findings, f)
	}
	text := r.Text()
	if strings.Count(text, " failed: ") != 15 || strings.Count(text, " advises: ") != 5 ||
		strings.Count(text, "again") != 20 ||
		strings.Count(text, "\n") > 90 || !strings.HasSuffix(text, "\nthe last line") {
		t.Error(text)
	}
	page, err := r.HTML()
	if err != nil || strings.Contains(string(page), "<b>") {
		t.Fatal("the page has the user's markup, or is missing:", err)
	}
	wantInOrder(t, string(page), `href="#finding-1"`, `href="#finding-20"`,
		`id="finding-1"`, `id="finding-20"`, "a derived step")
}

func TestNoSpellingOfASecretIsShown(t *testing.T) {
	const password = "p@ss/w0rd&x9"
	withSecret := func(story func(*tracetest.Builder)) *report.Failure {
		f := failure(story)
		f.Run.Initial = []trace.Object{{Key: tracetest.Key("Secret s"), Object: &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "s"},
			Data: map[string][]byte{
				"ini": []byte("user=app\npassword=" + password), "namespace": []byte("default"), "role": []byte("dele"),
			},
		}}}
		return f
	}
	for name, spelling := range map[string]string{
		"one line of a file": password,
		"in a URL":           url.UserPassword("app", password).String(),
		"in a query":         url.QueryEscape(password),
		"in JSON":            strings.ReplaceAll(password, "&", `\u0026`),
		"in basic-auth":      base64.StdEncoding.EncodeToString([]byte("app:" + password)),
	} {
		f := withSecret(func(b *tracetest.Builder) {
			b.Call(spelling, "x").Fault(trace.ServerError).Return(0, errors.New("cannot use "+spelling)).
				Reconcile(widget).Put("Pod p", "").Delete("Pod p")
		})
		page, _ := (&report.Report{Findings: []*report.Failure{f}}).HTML()
		if all := fmt.Sprint(f.Text(), string(page), f.Plan()); strings.Contains(all, spelling[len(spelling)-6:]) ||
			strings.Contains(all, "w0rd") {
			t.Errorf("%s is shown:\n%s", name, f.Text())
		}
		wantInOrder(t, f.Text(), "cannot use ", "<redacted>", "delete Pod default/p")
		if stored := f.Plan().Choices[0].Point; !f.Run.Plan.Choices[0].Is(stored) {
			t.Errorf("%s: the stored choice %v no longer finds its action", name, stored)
		}
	}

	const reversed = "9x&dr0w/ss@p"
	f := withSecret(func(b *tracetest.Builder) {
		b.Try("update", "Secret s", nil).Put("Pod p", "spec: {made: '"+reversed+"'}").Last().Logs = []string{
			`"msg"="made it" "value"="` + reversed + `"`,
		}
	})
	f.Violations[0].Diffs = []leaves.Difference{{Path: "spec.made", Got: `"` + reversed + `"`}}
	page, _ := (&report.Report{Findings: []*report.Failure{f}}).HTML()
	if all := f.Text() + string(page); strings.Contains(all, "dr0w") || !strings.Contains(all, "made it") {
		t.Errorf("what a reconcile made of a Secret is shown, or its log's message is not:\n%s", all)
	}
}

func TestPartingNamesTheFirstWriteThatOnlyOneRunMakes(t *testing.T) {
	begin := func(b *tracetest.Builder) *tracetest.Builder {
		return b.Put("Pod p", "").Put("Pod q", "").Delete("Pod p").Fault(trace.LostReply)
	}
	inMemory := failure(func(b *tracetest.Builder) { begin(b).Delete("Pod q") })
	for name, c := range map[string]struct {
		story func(*tracetest.Builder)
		says  string
	}{
		"a write is missing": {
			func(b *tracetest.Builder) { begin(b) }, `after step 1: in memory, widget does "delete Pod default/q"`,
		},
		"a write is added": {
			func(b *tracetest.Builder) { begin(b).Delete("Pod q").Put("Secret s", "") },
			`here, widget does "create Secret default/s"`,
		},
		"only a name differs": {
			func(b *tracetest.Builder) { begin(b.Put("Pod r", "")).Delete("Pod r") }, "makes the same writes",
		},
	} {
		t.Run(name, func(t *testing.T) { wantInOrder(t, inMemory.Parting(failure(c.story).Run), c.says) })
	}
}
