.PHONY: build library install test lint api matrix fabric fabric-matrix race race-launcher cross smoke-arm64 dist soak tune check apps bench bench-hosts

export MUSTER_PEERS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/muster-peers

build: ## a static binary in bin/
	CGO_ENABLED=0 go build -trimpath -ldflags=-s -o bin/muster ./cmd/muster

library: ## the C library in lib/ and include/, where that binary finds it
	go run ./tools/libmpi -werror=false .

# After `make build library` these are current, so that `sudo make install` needs no Go.
SOURCES = go.mod $(shell find cmd internal mpi -type f ! -name '*_test.go' ! -path '*/testdata/*')
bin/muster: $(SOURCES)
	$(MAKE) build
lib/muster/sources.sum: $(SOURCES)
	$(MAKE) library

PREFIX ?= /usr/local
# Some shells leave the tilde in PREFIX=~/muster alone.
INSTALLED = $(DESTDIR)$(if $(filter ~ ~/%,$(PREFIX)),$(HOME)$(subst ~~,,~$(PREFIX)),$(PREFIX))
install: bin/muster lib/muster/sources.sum
	tools/dist/stage bin/muster . '$(INSTALLED)'
	umask 022; bin/muster manual '$(INSTALLED)/share'

test:
	go test ./...

LINTER ?= go tool -modfile=tools/lint/go.mod golangci-lint
# The linter's cache is keyed by content but holds paths, so a shared one replays the findings of other checkouts.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go vet ./...
	$(LINTER) run ./...
	tools/lint/c

RELEASES = 98caf69
api:
	tools/api/check $(RELEASES)

# go test runs the library's ranks as if they outnumbered the CPUs. MATRIX holds more flags, such as -short.
matrix:
	go test ./mpi $(MATRIX) -dedicated
	go test ./mpi/... ./internal/core $(MATRIX) -cpu 1

# The Go library over libfabric's provider for TCP: Debian's release through cgo, and conda-forge's through purego.
CONDA_LIBFABRIC = $(wildcard $(MUSTER_PEERS)/mpich5/lib/libfabric.so.1)
fabric-matrix:
	go test -tags fabric ./internal/comm/transport/fabric
	go test -tags fabric ./mpi $(MATRIX) -fabric 'tcp;ofi_rxm'
	CGO_ENABLED=0 MUSTER_LIBFABRIC=$(CONDA_LIBFABRIC) go test -tags fabric ./internal/comm/transport/fabric
	CGO_ENABLED=0 MUSTER_LIBFABRIC=$(CONDA_LIBFABRIC) go test -tags fabric ./mpi $(MATRIX) -fabric 'tcp;ofi_rxm'

# The same, and then each program with each release, on three hosts and on Soft RoCE. It needs root.
fabric: fabric-matrix
	MUSTER_BEDS=1 go test ./test -v -count=1 -timeout=0 -run 'Fabric|Libfabric|OurLibraryOverRDMA' -fabric

# The tests under test/ drive a separate binary, and planning has no goroutines. -short
# leaves the largest cases, which the race detector slows tenfold, to the plain run.
race:
	go test -race -short ./mpi/... ./internal/core/... ./internal/datatype/... ./internal/comm/... ./internal/wireup/... ./internal/run/...

# Built with -race, these tests build muster with it too. RACE_TESTS=. runs them all.
RACE_TESTS ?= Ensemble|Staged|Restarts|Resume|Nested|Signals|Interrupt|Suspend|Killing|ExitStatus|Input|Output$$|Busy|Deadlocks|GoRanks|Futures$$|PMIx
race-launcher:
	go test -race ./test -run '$(RACE_TESTS)'

cross:
	CGO_ENABLED=0 GOARCH=arm64 go build ./...
	CGO_ENABLED=0 GOARCH=arm64 go build -tags fabric ./mpi
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./mpi/... ./examples/...

smoke-arm64: ## builds the C library with a cross compiler, and runs programs on it under qemu-user
	tools/dist/cross arm64

dist: ## archives and packages in dist/
	tools/dist/build $(VERSION)

# Kills and stops ranks, agents and launchers at random, and resumes killed ensembles; with MUSTER_BEDS=1
# also over slow links. Nothing else should write to /dev/shm meanwhile.
LAUNCHES ?= 2000
SEED ?= 1
soak:
	go test ./test -v -count=1 -timeout=0 -run '^TestSoak' -soak=$(LAUNCHES) -soak.seed=$(SEED)

# Tries whether `muster tune` finds a known best, and a tie between equals: in simulations, and then for real, which
# needs a machine with nothing else to do.
TRIES ?= 20
tune:
	go test ./internal/plan/tune -v -count=1 -run UnderNoise -tries=1000
	go test ./test -v -count=1 -timeout=0 -run '^TestTuneForReal' -tune=$(TRIES)

# Runs --check on all the erroneous programs in test/testdata/wrong, of which go test takes a sample.
check:
	go test ./test -count=1 -run '^TestCheck(Names|Of)' -wrong=1

# Runs Debian's builds of large applications on their own MPI and on ours, compares the results and prints the times.
# It names the packages that are missing. With MUSTER_BEDS=1 it also runs them on three hosts, and tries NFS.
ROUNDS ?= 3
apps:
	go test ./test -v -count=1 -timeout=0 -run '^Test(Applications|FilesOnNFS)' -apps=$(ROUNDS)

# Run these with nothing else on the machine. BENCH holds more flags, such as -only latency.
bench: build library
	go build -o bin/bench ./bench
	bin/bench $(BENCH) library launch sizes windows files fabric profile check

bench-hosts: build
	go build -o bin/bench ./bench
	test/beds/with-hosts 128 bin/bench $(BENCH) hosts
