.PHONY: lint-workflows check-release try-release release

ACTIONLINT := $(CURDIR)/.cache/actionlint-1.7.12/bin/actionlint
GORELEASER := $(CURDIR)/.cache/goreleaser-2.11.2/bin/goreleaser

$(ACTIONLINT):
	micromamba create --yes --quiet --prefix $(dir $(@D)) --override-channels --channel conda-forge actionlint=1.7.12 shellcheck

$(GORELEASER):
	micromamba create --yes --quiet --prefix $(dir $(@D)) --override-channels --channel conda-forge goreleaser=2.11.2

lint-workflows: $(ACTIONLINT) ## check the GitHub workflows with actionlint
	$(ACTIONLINT) -shellcheck $(dir $(ACTIONLINT))shellcheck

check-release: $(GORELEASER) ## check the release configuration
	$(GORELEASER) check

try-release: $(GORELEASER) ## build the command for this system as a release would, into dist/
	$(GORELEASER) build --snapshot --clean --single-target

release: $(GORELEASER) ## build the tagged commit for all systems, and draft a GitHub release
	$(GORELEASER) release --clean
