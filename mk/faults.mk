.PHONY: bench-faults fuzz-inputs

bench-faults: ## Measure what a fault adapter adds to a call that no rule selects
	go test ./faults -run '^$$' -bench Overhead

FUZZTIME ?= 1m

fuzz-inputs: ## Fuzz the readers of manifests, requests, wanted YAML, scenario files and records, each for FUZZTIME
	go test ./internal/manifest -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME)
	go test ./internal/inject -run '^$$' -fuzz FuzzDescribe -fuzztime $(FUZZTIME)
	go test ./matchers -run '^$$' -fuzz FuzzContainYAML -fuzztime $(FUZZTIME)
	go test ./internal/scenariofile -run '^$$' -fuzz FuzzDecode -fuzztime $(FUZZTIME)
	go test ./keeper/tracker -run '^$$' -fuzz FuzzRecord -fuzztime $(FUZZTIME)
	go test ./keeper/internal/merge -run '^$$' -fuzz FuzzParsePath -fuzztime $(FUZZTIME)
