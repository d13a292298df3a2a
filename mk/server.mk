.PHONY: bin/seatrial test-upstream test-helm bench fuzz-server

UPSTREAM := sigs.k8s.io/controller-runtime/pkg
UNDER_SEATRIAL := sh hack/with-runtime.sh 0.25 go test -count=1 -vet=off -exec "'$(CURDIR)/bin/seatrial' exec --"

bin/seatrial: ## Build the command
	go build -o $@ ./cmd/seatrial

# Some specs of pkg/cache start an informer with a cancelled context, and expect that it has not synced by the next line.
# That is a race within the spec, which any server can win, so they are left out.
# The specs of pkg/webhook listen on one port without waiting for the last to let go of it. On one processor they take turns.
test-upstream: bin/seatrial ## Run the envtest suites of controller-runtime, unedited, and of a Kubebuilder scaffold on the in-memory cluster
	$(UNDER_SEATRIAL) $(UPSTREAM)/client $(UPSTREAM)/builder $(UPSTREAM)/controller/controllerutil \
		$(UPSTREAM)/manager/... $(UPSTREAM)/controller $(UPSTREAM)/source
	$(UNDER_SEATRIAL) -cpu=1 $(UPSTREAM)/webhook
	$(UNDER_SEATRIAL) $(UPSTREAM)/cache -ginkgo.skip='to be cancelled|when context is cancelled'
	sh hack/kubebuilder-webhooks.sh '$(CURDIR)/bin/seatrial'

HELM := $(CURDIR)/.cache/helm-4.2.0

test-helm: bin/seatrial controlplane $(HELM)/bin/helm ## Install, upgrade, test and uninstall a chart with hooks on the in-memory cluster
	PATH="$(HELM)/bin:$$KUBEBUILDER_ASSETS:$$PATH" bin/seatrial exec --jobs=succeed -- sh hack/helm.sh

$(HELM)/bin/helm:
	micromamba create --yes --quiet --prefix $(HELM) --override-channels --channel conda-forge kubernetes-helm=4.2.0

bench: bin/seatrial controlplane ## Measure the cluster beside the fake client and envtest (BENCHFLAGS: -run REGEXP, -cpu, -cold)
	go run ./bench -seatrial bin/seatrial $(BENCHFLAGS)

fuzz-server: ## Fuzz the API server's request bodies for FUZZTIME
	go test ./internal/cluster/apiserver -run '^$$' -fuzz FuzzWrite -fuzzminimizetime 1x -fuzztime $(or $(FUZZTIME),1m)
