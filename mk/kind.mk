.PHONY: test-kind test-kind-offline

KIND_TEST = $(GO) test -tags kind -count=1 -p 1 -timeout 60m
export KIND_LAB ?= $(CURDIR)/.cache/kind

test-kind: ## run the kind backend on Docker
	docker pull registry.k8s.io/pause:3.9
	docker tag registry.k8s.io/pause:3.9 app:1
	$(KIND_TEST) -run TestOnARealEngine ./fixtures/kind

# The modules are fetched first, because the tests run where there is no route out.
test-kind-offline: $(KIND_LAB)/built ## as root on Debian: run the backend, the catalogue and public bugs on kind, with Podman and no registry
	$(GO) mod download
	trap 'hack/kind/isolated.sh --down' EXIT; \
	hack/kind/isolated.sh $(KIND_TEST) -v -run 'TestOnARealEngine|OnKind' ./fixtures/kind ./test/bugs

$(KIND_LAB)/built: hack/kind/build-node.sh
	trap 'hack/kind/isolated.sh --down' EXIT; hack/kind/build-node.sh
	touch $@
