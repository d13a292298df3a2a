.PHONY: test-tutorial test-kubebuilder field-trial test-kuberay bugs no-alarms determinism

test-tutorial: ## follow docs/tutorial.md word for word
	sh hack/tutorial.sh

test-kubebuilder: ## scaffold Kubebuilder's Memcached operator, judge it with one command, and find two planted bugs
	sh hack/kubebuilder.sh

OPERATORS ?= $(notdir $(patsubst %/go.mod,%,$(wildcard test/operators/*/go.mod)))

field-trial: ## explore the real operators under test/operators, or those in OPERATORS; only new findings fail
	@failed=; for operator in $(OPERATORS); do \
		$(GO) test -C test/operators/$$operator -count=1 -v -timeout 60m ./... || failed="$$failed $$operator"; \
	done; [ -z "$$failed" ] || { echo "the field trial failed for:$$failed"; exit 1; }

test-kuberay: ## the field trial of KubeRay alone
	$(MAKE) field-trial OPERATORS=kuberay

bugs: ## find each of the 24 public bugs with 20 seeds, replay each 100 times, and print the table
	cd test/bugs && $(GO) test -timeout 60m -run Found -seeds 20 -replays 100 -table

no-alarms: ## explore each of the 24 fixed controllers for 10,000 runs
	cd test/bugs && $(GO) test -timeout 180m -v -run Accused -fixed-runs 10000

determinism: ## repeat 1,000 seeds, also under the race detector, and watch the heap over 10,000 runs
	$(GO) test -timeout 60m -v ./internal/engine/scheduler -repeats 1000 -leak-runs 10000
	$(GO) test -timeout 60m -v -race ./internal/engine/scheduler -repeats 1000 -run Seed
