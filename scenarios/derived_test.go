package scenarios_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/seatrial-dev/seatrial/fixtures"
	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/scenarios"
)

func deriving(s scenarios.Scenario, runs int, kinds ...string) scenarios.Scenario {
	s.Search.Runs, s.Search.Derive = runs, kinds
	return s
}

// emptyHanded panics on a Widget of size 0, which its story does not have.
func emptyHanded(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
	_ = make([]int, w.Spec.Size)[0]
	return conforming(ctx, c, w)
}

func TestASoundControllerGetsNoFailureFromAnyDerivedStory(t *testing.T) {
	s := deriving(scenario(t, conforming, scenarios.Create(widget), resize(2)), 240)
	s.Invariants = []scenarios.Invariant{
		{Name: "only the story's own Widget", Check: func(ctx context.Context, c client.Reader) error {
			var all sample.WidgetList
			if err := c.List(ctx, &all); err != nil || len(all.Items) > 1 {
				return errors.New("there are more")
			}
			return nil
		}},
	}
	got := s.Evaluate(t.Context(), scenarios.Exploring)
	if text := got.Text + strings.Join(got.Notes, "\n"); !got.Passed || got.Runs != 240 ||
		!strings.Contains(text, "edited 6 of 6 fields, with no effect from") {
		t.Errorf("%d runs: %s", got.Runs, text)
	}
}

func TestADerivedPanicIsSavedAcceptedAndTurnedOff(t *testing.T) {
	s := deriving(scenario(t, emptyHanded), 40, "edit")
	wantFailure(t, explore(t, s), "check no-panic failed", "in the story edit (Widget spec.size)",
		"scenarios.Patch(", `{"spec":{"size":0}}`)
	wantFailure(t, explore(t, deriving(s, 5, "off")), "check no-panic failed", "replayed from")
	s.Search.Accept = true
	wantPass(t, explore(t, s), "accepted")
	s.Search.Accept = false
	wantPass(t, explore(t, s), "occurred again")

	s.Search.Dir, s.Search.Exclude = t.TempDir(), []string{"spec.size"}
	wantPass(t, explore(t, s), "of 5 fields")
	wantPass(t, explore(t, deriving(scenario(t, emptyHanded), 5)), "no stories were derived")
	wantFailure(t, explore(t, deriving(s, 5, "edits")), `"edits" is not a kind of story`)
}

func TestAnEditThatIsRefusedOnCreationTooIsDropped(t *testing.T) {
	crd := sample.CRD()
	schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	schema.XValidations = apiextensionsv1.ValidationRules{{Rule: fmt.Sprint("self.spec.size == ", widget.Spec.Size)}}
	s := deriving(scenario(t, correct), 40, "edit")
	s.Cluster = fixtures.Options{Scheme: sample.Scheme(), Objects: []client.Object{crd}}
	wantPass(t, explore(t, s), "refused or impossible", "of 6 fields")
}

func TestShardsShareOutTheDerivedStories(t *testing.T) {
	var found int
	for _, shard := range []string{"0/2", "1/2"} {
		s := deriving(scenario(t, emptyHanded), 40, "edit")
		s.Search.Shard = shard
		found += len(s.Evaluate(t.Context(), scenarios.Exploring).Findings)
	}
	if found != 1 {
		t.Errorf("the shards have %d findings, and only one story has size 0", found)
	}
}

func TestThePrintedStepsRepeatAStory(t *testing.T) {
	named := scenarios.Object(`{"apiVersion":"sample.seatrial.dev/v1","kind":"Widget","metadata":{"name":"app"}}`)
	wantFailure(t, run(t, scenario(t, emptyHanded, scenarios.Create(widget),
		scenarios.Patch(named, `{"spec":{"size":0}}`))), "check no-panic failed")
}

func TestASampleThatKeepsFailingIsToldAsSuch(t *testing.T) {
	s := scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		_, _ = conforming(ctx, c, w)
		return ctrl.Result{}, errors.New("no licence")
	})
	wantFailure(t, explore(t, deriving(s, 6, "twin")), "the sample never becomes healthy")
}

func TestNoSecretValueGetsIntoADerivedFinding(t *testing.T) {
	const password = "correct-horse"
	secret := fixtures.Secret("default", "login", map[string]string{"password": password})
	s := deriving(scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		login, config := &corev1.Secret{}, &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, w.Name)}
		if err := c.Get(ctx, client.ObjectKeyFromObject(secret), login); err != nil {
			return ctrl.Result{}, err
		}
		_, err := ctrl.CreateOrUpdate(ctx, c, config, func() error {
			config.Data = map[string]string{"copy": string(login.Data["password"])}
			return nil
		})
		return ctrl.Result{}, err
	}, scenarios.Create(secret), scenarios.Create(widget)), 8, "input-changed")
	got := s.Evaluate(t.Context(), scenarios.Exploring)
	files, _ := filepath.Glob(filepath.Join(s.Search.Dir, "*.yaml"))
	if got.Passed || len(files) == 0 {
		t.Fatal("want a failure with a replay file, got:", got.Text)
	}
	file, _ := os.ReadFile(files[0])
	if all := got.Text + string(got.Page) + string(file); strings.Contains(all, password) ||
		strings.Contains(all, "Y29ycmVjdC1ob3Jz") {
		t.Error(all)
	}
}

// The step and the judge of a story must mean the same child, although others of its kind come first by name.
func TestAChildWithAGeneratedNameIsNotTakenForAnotherObject(t *testing.T) {
	bystander := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}
	s := deriving(scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		child := &corev1.ConfigMap{ObjectMeta: ownedBy(w, w.Namespace, "of-"+string(w.UID))}
		return ctrl.Result{}, client.IgnoreAlreadyExists(c.Create(ctx, child))
	}, scenarios.Create(bystander), scenarios.Create(widget)), 12, "other-party")
	got := s.Evaluate(t.Context(), scenarios.Exploring)
	if text := got.Text + strings.Join(got.Notes, "\n"); len(got.Findings) > 0 || !strings.Contains(text, "2 played") {
		t.Error(text)
	}
}

func TestAChildThatGoesWithItsNamespaceWasNotCollected(t *testing.T) {
	const finalizer = "example.com/namespace"
	s := deriving(scenario(t, func(ctx context.Context, c client.Client, w *sample.Widget) (ctrl.Result, error) {
		own := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "own"}}
		if w.DeletionTimestamp != nil {
			if err := c.Delete(ctx, own); client.IgnoreNotFound(err) != nil || !controllerutil.RemoveFinalizer(w, finalizer) {
				return ctrl.Result{}, client.IgnoreNotFound(err)
			}
			return ctrl.Result{}, client.IgnoreNotFound(c.Update(ctx, w))
		}
		if controllerutil.AddFinalizer(w, finalizer) {
			return ctrl.Result{}, c.Update(ctx, w)
		}
		return ctrl.Result{}, errors.Join(client.IgnoreAlreadyExists(c.Create(ctx, own)),
			client.IgnoreAlreadyExists(c.Create(ctx, &corev1.ConfigMap{ObjectMeta: ownedBy(w, own.Name, w.Name)})))
	}, scenarios.Create(sample.NewWidget("", "app"))), 4, "delete-orphan")
	crd := sample.CRD()
	crd.Spec.Scope = apiextensionsv1.ClusterScoped
	s.Cluster = fixtures.Options{Scheme: sample.Scheme(), Objects: []client.Object{crd}}
	got := s.Evaluate(t.Context(), scenarios.Exploring)
	if text := got.Text + strings.Join(got.Notes, "\n"); len(got.Findings) > 0 || !strings.Contains(text, "1 played") {
		t.Error(text)
	}
}
