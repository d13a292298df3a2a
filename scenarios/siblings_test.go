package scenarios_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func TestTheSurplusChildIsBlamedAndNotItsSibling(t *testing.T) {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		var heads corev1.SecretList
		if err := c.List(ctx, &heads, client.HasLabels{"head"}); err != nil {
			return ctrl.Result{}, err
		}
		if len(heads.Items) == 0 {
			head := &corev1.Secret{ObjectMeta: ownedBy(w, w.Namespace, "")}
			head.GenerateName, head.Labels = "head-", map[string]string{"head": "yes"}
			return ctrl.Result{}, c.Create(ctx, head) // the head
		}
		return ctrl.Result{}, client.IgnoreAlreadyExists(c.Create(ctx,
			&corev1.Secret{ObjectMeta: ownedBy(w, w.Namespace, "worker")}))
	})
	s.Search.StopAtFirst = true
	found := s.Evaluate(t.Context(), scenarios.Exploring).Findings
	if len(found) == 0 || found[0].Check != "no-duplicates" {
		t.Fatalf("want a duplicate, got %+v", found)
	}
	if got, want := fmt.Sprint(filepath.Base(found[0].File), ":",
		found[0].Line), lineOf(t, "siblings_test.go", "the head"); got != want {
		t.Errorf("the finding blames %s, want %s", got, want)
	}
}

// The controller trusts its list once the cache shows the child that it made. The child can arrive between the two reads.
func TestAnEventBetweenTwoReadsIsTried(t *testing.T) {
	var made *corev1.Secret
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		var secrets corev1.SecretList
		if err := c.List(ctx, &secrets); err != nil {
			return ctrl.Result{}, err
		}
		if made != nil && c.Get(ctx, client.ObjectKeyFromObject(made), &corev1.Secret{}) != nil {
			return ctrl.Result{}, nil
		}
		if len(secrets.Items) == 0 {
			made = &corev1.Secret{ObjectMeta: ownedBy(w, w.Namespace, "")}
			made.GenerateName = "head-"
			if err := c.Create(ctx, made); err != nil {
				return ctrl.Result{}, err
			}
		}
		return correct(ctx, c, w)
	})
	s.Reset = func() { made = nil }
	s.Search.Without = []string{
		"server-error", "timeout", "timeout-stored", "timeout-stored-later", "crash", "crash-after", "shutdown",
	}
	s.Search.StopAtFirst = true
	found := s.Evaluate(t.Context(), scenarios.Exploring).Findings
	if len(found) == 0 || found[0].Check != "no-duplicates" || !slices.Equal(found[0].After, []string{"a lag"}) {
		t.Errorf("want a duplicate after a lag, got %+v", found)
	}
}
