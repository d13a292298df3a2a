.PHONY: test-runtime test-versions

RUNTIME ?= 0.25
NEWEST_GO := go1.27.3

test-runtime: ## run the tests on the controller-runtime in RUNTIME (0.22, 0.23, 0.24 or 0.25)
	sh hack/with-runtime.sh $(RUNTIME) $(MAKE) test

test-versions: ## run the tests on every supported controller-runtime, and on the newest Go
	set -e; for version in 0.22 0.23 0.24 0.25; do $(MAKE) test-runtime RUNTIME=$$version; done
	GOTOOLCHAIN=$(NEWEST_GO) $(MAKE) test-runtime RUNTIME=0.25
