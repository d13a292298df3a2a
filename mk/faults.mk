.PHONY: bench-faults fuzz-inputs

bench-faults: ## Measure what a fault adapter adds to a call that no rule selects
	go test ./faults -run '^$$' -bench Overhead

FUZZTIME ?= 1m
# By default, minimising one interesting input may take the whole minute.
FUZZFLAGS = -fuzztime $(FUZZTIME) -fuzzminimizetime 10x

fuzz-inputs: ## Fuzz the readers of manifests, requests, wanted YAML, scenario files and records, each for FUZZTIME
	go test ./internal/kube/manifest -run '^$$' -fuzz FuzzParse $(FUZZFLAGS)
	go test ./internal/inject -run '^$$' -fuzz FuzzDescribe $(FUZZFLAGS)
	go test ./matchers -run '^$$' -fuzz FuzzContainYAML $(FUZZFLAGS)
	go test ./internal/cli/scenariofile -run '^$$' -fuzz FuzzDecode $(FUZZFLAGS)
	go test ./keeper/tracker -run '^$$' -fuzz FuzzRecord $(FUZZFLAGS)
	go test ./keeper/internal/fields -run '^$$' -fuzz FuzzParsePath $(FUZZFLAGS)
