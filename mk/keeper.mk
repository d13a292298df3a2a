.PHONY: keeper-explore keeper-campaign keeper-bench keeper-real bin/widget-operator

keeper-explore: ## Explore the keeper's sample operators in 150 runs a story
	SEATRIAL_RUNS=150 go test -count=1 ./examples/operator/... -run '^TestExplore$$'

# Shorter stories get more runs. Together they make 100,000.
KEEPER_STORIES ?= brief:60000 second-cluster:10000 adoption:8000 drift:7000 namesake:7000 sharing:7000 rollout:1000
# Each story of the database operator gets this many.
DATABASE_RUNS ?= 1000

keeper-campaign: ## Explore the keeper's sample operators in 105,000 runs
	@set -e; for story in $(KEEPER_STORIES); do \
		SEATRIAL_RUNS=$${story#*:} GOGC=400 go test -count=1 -timeout 0 -v ./examples/operator -run "^TestExplore$$/^$${story%:*}$$"; \
	done
	SEATRIAL_RUNS=$(DATABASE_RUNS) GOGC=400 go test -count=1 -timeout 0 -v ./examples/operator/database -run '^TestExplore$$'

keeper-bench: ## Measure the keeper's time, memory and API requests
	go test ./keeper -run '^$$' -bench . -benchtime 2000x
	go test ./keeper/*/ -run '^$$' -bench . -benchtime 5x

keeper-real: ## Run the keeper's tests, suites and sample operators on the control plane in KUBEBUILDER_ASSETS
	go test -count=1 -p 1 -tags real -run Real ./keeper ./keeper/conformance ./examples/operator/...
	SEATRIAL_BACKEND=envtest go test -count=1 -timeout 30m -tags real -run '^TestSetup' ./keeper

bin/widget-operator: ## Build the keeper's sample operator
	go build -o $@ ./examples/operator/cmd/widget-operator
