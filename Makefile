# make help lists the targets. demo and test need only Go.
.DEFAULT_GOAL := help
GO ?= go
GOLANGCI_LINT ?= golangci-lint
# Property tests try the same cases each time. With 0 they draw new ones.
export RAPID_SEED ?= 1

.PHONY: help demo test test-race test-install cross vet lint
help: ## list the targets
	@grep -hE '^[a-z/-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | sort | expand -t 22

demo: ## find, shrink and replay a race in a small operator, then pass the fixed one
	@sh hack/demo.sh

# The slow packages are named first, so that no core is idle at the end.
test: ## run every test that needs only Go
	$(GO) test ./scenarios ./test/bugs ./cmd/seatrial ./internal/engine ./...

test-race: ## run the tests of concurrency and determinism under the race detector
	$(GO) test -race ./internal/engine/scheduler ./internal/engine/bubble ./internal/cluster/apiserver/... ./internal/cluster/memory ./internal/cluster/values ./faults ./fixtures
	$(GO) test -race ./scenarios -run 'Mutex|Ginkgo|Expectations|RealClock|Panics'

test-install: ## get, install and use the last commit from outside the checkout
	$(GO) mod tidy -diff
	sh hack/install.sh

cross: ## build for macOS and Windows
	GOOS=darwin GOARCH=arm64 $(GO) build -gcflags='all=-N -l -dwarf=false' ./...
	GOOS=windows GOARCH=amd64 $(GO) build -gcflags='all=-N -l -dwarf=false' ./...

vet: ## run go vet
	$(GO) vet -tags 'real demo kind browser' ./...

# The linter's cache holds paths, so a cache that another checkout has filled gives findings in files that may be gone.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/.cache/lint

lint: ## run golangci-lint on all code, tests included
	$(GOLANGCI_LINT) run ./...

include mk/*.mk
