package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/seatrial-dev/seatrial/fixtures/sample"
	"github.com/seatrial-dev/seatrial/internal/testutil/widgets"
)

// asOperator, as the first argument, makes the test binary an operator.
const asOperator = "as-operator"

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.Discard())
	workIfAsked()
	if len(os.Args) > 2 && os.Args[1] == asOperator {
		fmt.Fprintln(os.Stderr, operate(os.Args[2], os.Args[3:]))
		os.Exit(1)
	}
	if os.Getenv(asCommand) != "" && !strings.HasPrefix(os.Args[1], "-test.") {
		main()
	}
	m.Run()
}

// clingy puts a finalizer on what it creates, which nothing removes.
type clingy struct{ client.Client }

func (c clingy) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	obj.SetFinalizers([]string{"example.com/cling"})
	return c.Client.Create(ctx, obj, opts...)
}

func operate(manner string, args []string) error {
	options := ctrl.Options{Scheme: sample.Scheme(), Metrics: metrics.Options{BindAddress: "0"}}
	if manner == "webhook" {
		port, _ := strconv.Atoi(args[0])
		options.WebhookServer = webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port})
	}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}
	r := &widgets.Reconciler{Client: mgr.GetClient()}
	switch manner {
	case "clingy":
		r.Client = clingy{r.Client}
	case "webhook":
		mgr.GetWebhookServer().Register("/validate",
			&admission.Webhook{
				Handler: admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
					return admission.ValidationResponse(req.Name != "bad", "not that name")
				}),
			})
	case "indiscreet":
		secret := new(corev1.Secret)
		err := mgr.GetAPIReader().Get(context.Background(), client.ObjectKey{Namespace: "default", Name: "db"}, secret)
		return errors.Join(err, fmt.Errorf("cannot log in with %s", secret.Data["password"]))
	}
	return errors.Join(r.SetupWithManager(mgr), mgr.Start(context.Background()))
}
