BINARY := bin/kubectl-rollout_watch
LDFLAGS := -s -w

# The version of Kubernetes to test on:  make test KUBERNETES=1.31.4
ifdef KUBERNETES
export ROLLOUT_WATCH_KUBERNETES := $(KUBERNETES)
endif

ON_CLUSTER = PATH="$(CURDIR)/bin:$$PATH" test/cluster run
LINTERS = $(shell test/tools path lint)
# actionlint checks action.yml, and the inputs and outputs that a workflow names, only where it is used as "./".
WITH_LOCAL_ACTION = sed 's|uses: rollout-watch/kubectl-rollout-watch@.*|uses: ./|'
SOURCES = git ls-files --cached --others --exclude-standard

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.DEFAULT_GOAL := build
.PHONY: build
build: ## Build the plugin into bin/
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o $(BINARY) ./cmd/kubectl-rollout-watch

.PHONY: test-unit
test-unit: ## Run the tests that need no cluster
	CGO_ENABLED=0 go test -trimpath ./...

.PHONY: test-api
test-api: ## Run the tests that need no node, on a control plane started for them; needs no root
	CGO_ENABLED=0 go test -trimpath -tags e2e -vet off -count 1 -timeout 30m -parallel 5 ./test/api $(ARGS)

# The end-to-end tests come first, so that the others run while those wait. Vetting is left to `make lint`.
.PHONY: test-race
test-race: ## Run the unit and end-to-end tests with the race detector, on a cluster started for them
	CGO_ENABLED=1 go test -trimpath -race -vet off -tags e2e -count 1 -timeout 30m -p 2 -parallel 5 \
		./test/e2e $$(go list ./... | grep -v -e '/test/api$$' -e '/internal/manifest$$') $(ARGS)

# The API tests start the plugin thousands of times, and those of the input limits parse huge files. The race detector
# would make both several times slower.
.PHONY: test
test: ## Run all tests
	@test/tools install api
	CGO_ENABLED=0 go test -trimpath -vet off ./internal/manifest
	$(MAKE) --no-print-directory --keep-going test-race test-api

# golangci-lint caches findings by content but with their paths, which another checkout's exclusions would not match.
.PHONY: lint
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.golangci_cache
lint: ## Check formatting, and run the linters
	@test/tools install lint
	@unformatted=$$(gofmt -l $$($(SOURCES) '*.go')) && test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	go mod tidy -diff
	CGO_ENABLED=0 go vet -trimpath -tags e2e,soak ./...
	CGO_ENABLED=0 GOFLAGS="$$GOFLAGS -trimpath" "$(LINTERS)/golangci-lint" run
	"$(LINTERS)/shellcheck" $$($(SOURCES) | xargs awk 'FNR == 1 && /^#!.*[ \/](ba)?sh$$/ { print FILENAME }')
	$(if $(wildcard .github/workflows/*),PATH="$(LINTERS):$$PATH" actionlint)
	$(WITH_LOCAL_ACTION) examples/ci/github-actions.yml | PATH="$(LINTERS):$$PATH" actionlint -stdin-filename examples/ci/github-actions.yml -

.PHONY: demo
demo: build ## Roll out a good version and then a broken one, on a cluster started for it
	@$(ON_CLUSTER) examples/demo/run

.PHONY: picture
picture: build ## Take the README's picture of the live view anew; needs tmux
	@$(ON_CLUSTER) examples/demo/picture

# Built rather than started with `go run`, which hides the exit code and passes on no signal.
.PHONY: bin/scoreboard bin/bench
bin/scoreboard bin/bench:
	@CGO_ENABLED=0 go build -trimpath -o $@ ./test/$(@F)

.PHONY: scoreboard
scoreboard: build bin/scoreboard ## Score the verdicts on deploys with known answers (ARGS=--help)
	@$(ON_CLUSTER) bin/scoreboard $(ARGS)

.PHONY: recordings
recordings: build bin/scoreboard ## Record the scenarios anew for the golden tests (ARGS='--suites variations --only NAME')
	@$(ON_CLUSTER) bin/scoreboard --save test/replay/testdata $(ARGS)
	CGO_ENABLED=0 go test -trimpath ./test/replay -update

.PHONY: operators
operators: build bin/scoreboard ## Score both forms against real operators, and record the runs anew (ARGS='--only argo')
	@test/tools install operators
	@$(ON_CLUSTER) test/operators bin/scoreboard --suites operators --tools rollout-watch,rollout-watch-helm --save test/replay/testdata $(ARGS)
	@$(ON_CLUSTER) test/operators env ROLLOUT_WATCH_SAVE=test/replay/testdata CGO_ENABLED=0 go test -trimpath -tags e2e -count=1 -timeout=40m -v ./test/e2e -run TestRealGitOps
	CGO_ENABLED=0 go test -trimpath ./test/replay -update

.PHONY: bench
bench: build bin/bench ## Measure speed and scale against kubectl and Helm (ARGS=--help)
	@test/tools install bench
	@$(ON_CLUSTER) bin/bench $(ARGS)

.PHONY: lost-requests
lost-requests: build ## Count the requests that a bad release costs, under each tool
	@$(ON_CLUSTER) test/lost-requests

.PHONY: install
install: ## Build the plugin and install it in ~/.local/bin, or PREFIX/bin
	@./install.sh --from-source $(if $(PREFIX),--prefix "$(PREFIX)")

.PHONY: uninstall
uninstall: ## Remove what make install installed
	@./install.sh --uninstall $(if $(PREFIX),--prefix "$(PREFIX)")

.PHONY: dist
dist: ## Build the files of a release in dist/ (VERSION=v1.2.3 PLATFORMS=linux/amd64)
	@release/dist

IMAGE_DIR = dist/image
IMAGE_BINARY = $(if $(filter linux,$(shell go env GOOS)),$(BINARY),bin/linux/$(notdir $(BINARY)))

.PHONY: image
image: ## Build the container image for Helm hooks, as an OCI layout in dist/image
	GOOS=linux $(MAKE) --no-print-directory build BINARY=$(IMAGE_BINARY)
	CGO_ENABLED=0 GOARCH= go run -trimpath ./release/image $(IMAGE_BINARY) $(IMAGE_DIR)

.PHONY: soak
soak: ## Run 200 rollouts under random faults (ARGS='-seed 17 -runs 1' repeats one)
	test/cluster run go test -trimpath -tags e2e,soak -count 1 -timeout 30m ./test/soak -parallel 20 $(ARGS)
