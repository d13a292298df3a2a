.PHONY: test-page

export CHROMIUM ?= chromium

test-page: ## open the HTML report of a large operator in headless Chromium, or the browser in CHROMIUM
	$(GO) test -tags browser -count=1 ./test/page
