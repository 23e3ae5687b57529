MODULES := $(shell go work edit -json | sed -n 's/.*"DiskPath": "\([^"]*\)".*/\1/p')
PKGS    ?= $(addsuffix /...,$(MODULES))
PREFIX  ?= /usr/local
VERSION ?= $(or $(shell git describe --tags --always --dirty 2>/dev/null),dev)
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

# Where build puts the binaries, and their suffix. dist overrides both.
BIN = bin
EXE =

BUILD = CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X lapse/shared/config.Version=$(VERSION)"

# The race detector needs a C compiler; without one the tests run without it. The linter, the tests
# and the binaries that they build get the same flags, so that each package is compiled once.
RACE ?= $(if $(filter 1,$(shell go env CGO_ENABLED)),true,false)
# Large generated libraries are not watched: that would double the time, and SQLite's memory is not Go's.
UNWATCHED = modernc.org/... github.com/stripe/... github.com/chromedp/cdproto/...
# Unwatched code must not allocate by size class: the detector would miss that, and take reused memory for shared.
# Fewer collections save the compiler and the linter an eighth of their time.
CHECKING = GOGC=400 GOEXPERIMENT=nosizespecializedmalloc GOFLAGS="$$(go env GOFLAGS) -race=$(RACE) -ldflags=-w -gcflags=all=-dwarf=false \
	$(foreach library,$(UNWATCHED),'-gcflags=$(library)=-dwarf=false -race=false -d=checkptr=0')"
# The linter runs go vet's checks.
GO_TEST = $(CHECKING) LAPSE_TEST_RACE=$(RACE) go run ./test/cmd/with-servers go test -vet=off -count=1 -timeout 30m

.PHONY: help build run test lint smoke soak bench install dist check-deploy clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/order-api, bin/expiry-consumer and bin/lapse
	$(BUILD) -o $(BIN)/order-api$(EXE) ./order-api
	$(BUILD) -o $(BIN)/expiry-consumer$(EXE) ./expiry-consumer
	$(BUILD) -o $(BIN)/lapse$(EXE) ./standalone

run: ## Run Lapse as one process in demo mode; needs only Go
	$(BUILD) -o $(BIN)/lapse ./standalone
	LAPSE_DEMO=true $(BIN)/lapse

test: ## Run the tests on throwaway servers (PKGS=./test/e2e ARGS='-run Cancel' for some)
	$(GO_TEST) $(ARGS) $(PKGS)

# Cached findings hold paths, so a cache that checkouts share misses the nolint comments of one that is gone.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.cache/lint
lint: ## Run golangci-lint (PKGS=./shared/timer/... for some, ARGS=--fix to mend)
	$(CHECKING) scripts/tool golangci-lint run $(ARGS) $(PKGS)

smoke: ## Start the Compose stack, see an order close by its timer, and remove the stack
	scripts/smoke

soak: RACE = false
soak: ## Run the long fault test
	LAPSE_TEST_SOAK=1 $(GO_TEST) -v -timeout 4h -run Soak $(ARGS) ./test/fault

bench: ## Run the benchmark (ARGS=-help lists its options)
	go run ./test/bench $(ARGS)

install: build ## Install the three binaries into PREFIX/bin (default /usr/local)
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install $(BIN)/order-api $(BIN)/expiry-consumer $(BIN)/lapse "$(DESTDIR)$(PREFIX)/bin"

dist: ## Build static archives and their checksums into dist/ (TARGETS=linux/arm64 for one)
	scripts/dist "$(VERSION)" $(TARGETS)

check-deploy: ## Check the alert rules, Kubernetes manifests, Compose files and workflow
	scripts/check-deploy

clean: ## Remove what was built or installed inside the checkout
	rm -rf bin dist .cache
