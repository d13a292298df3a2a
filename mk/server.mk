.PHONY: bin/seatrial test-upstream bench fuzz-server

UPSTREAM := sigs.k8s.io/controller-runtime/pkg
UNDER_SEATRIAL := go test -count=1 -vet=off -exec "'$(CURDIR)/bin/seatrial' exec --"

bin/seatrial: ## Build the command
	go build -o $@ ./cmd/seatrial

# One spec of pkg/cache, on cancelling an informer, fails now and then on a real server too.
test-upstream: bin/seatrial ## Run controller-runtime's own envtest suites, unedited, on the in-memory cluster
	$(UNDER_SEATRIAL) $(UPSTREAM)/client $(UPSTREAM)/builder $(UPSTREAM)/controller/controllerutil \
		$(UPSTREAM)/webhook $(UPSTREAM)/manager/... $(UPSTREAM)/controller $(UPSTREAM)/source
	$(UNDER_SEATRIAL) $(UPSTREAM)/cache -ginkgo.flake-attempts=2

bench: bin/seatrial controlplane ## Measure the cluster beside the fake client and envtest (BENCHFLAGS: -run REGEXP, -cpu, -cold)
	go run ./bench -seatrial bin/seatrial $(BENCHFLAGS)

fuzz-server: ## Fuzz the API server's request bodies for FUZZTIME
	go test ./internal/cluster/apiserver -run '^$$' -fuzz FuzzWrite -fuzzminimizetime 1x -fuzztime $(or $(FUZZTIME),1m)
