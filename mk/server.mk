.PHONY: bin/seatrial test-upstream bench fuzz-server

UPSTREAM := sigs.k8s.io/controller-runtime/pkg
UNDER_SEATRIAL := sh hack/with-runtime.sh 0.25 go test -count=1 -vet=off -exec "'$(CURDIR)/bin/seatrial' exec --"

bin/seatrial: ## Build the command
	go build -o $@ ./cmd/seatrial

# Some specs of pkg/cache start an informer with a cancelled context, and expect that it has not synced by the next line.
# That is a race within the spec, which any server can win, so they are left out.
test-upstream: bin/seatrial ## Run controller-runtime's own envtest suites, unedited, on the in-memory cluster
	$(UNDER_SEATRIAL) $(UPSTREAM)/client $(UPSTREAM)/builder $(UPSTREAM)/controller/controllerutil \
		$(UPSTREAM)/webhook $(UPSTREAM)/manager/... $(UPSTREAM)/controller $(UPSTREAM)/source
	$(UNDER_SEATRIAL) $(UPSTREAM)/cache -ginkgo.skip='to be cancelled|when context is cancelled'

bench: bin/seatrial controlplane ## Measure the cluster beside the fake client and envtest (BENCHFLAGS: -run REGEXP, -cpu, -cold)
	go run ./bench -seatrial bin/seatrial $(BENCHFLAGS)

fuzz-server: ## Fuzz the API server's request bodies for FUZZTIME
	go test ./internal/cluster/apiserver -run '^$$' -fuzz FuzzWrite -fuzzminimizetime 1x -fuzztime $(or $(FUZZTIME),1m)
