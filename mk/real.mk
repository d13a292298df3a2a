# The real control plane. Other targets can depend on `controlplane` and read KUBEBUILDER_ASSETS.
KUBERNETES_VERSION := 1.34.3
CONTROLPLANE := $(CURDIR)/.cache/kubernetes-$(KUBERNETES_VERSION)
export KUBEBUILDER_ASSETS ?= $(CONTROLPLANE)/bin

.PHONY: controlplane test-real record fuzz-real

controlplane: $(KUBEBUILDER_ASSETS)/kube-apiserver ## get etcd, kube-apiserver, kube-controller-manager and kubectl, unless KUBEBUILDER_ASSETS is set

$(CONTROLPLANE)/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "Install micromamba, or set KUBEBUILDER_ASSETS to a folder with etcd, kube-apiserver, kube-controller-manager and kubectl." >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CONTROLPLANE) --override-channels --channel conda-forge \
		kubernetes-server=$(KUBERNETES_VERSION) kubernetes-client=$(KUBERNETES_VERSION) etcd

test-real: controlplane ## run the tests that need the real control plane
	GO=$(GO) sh hack/real.sh

record: controlplane ## record the real server's answers to the differential cases
	$(GO) test -tags real -count=1 -run TestRecordings ./test/differential -record

fuzz-real: controlplane ## compare many random request sequences and ownership graphs with the real control plane
	$(GO) test -tags real -count=1 -timeout 2h -run TestRandom ./test/differential -rapid.checks=1000 -rapid.seed=0

