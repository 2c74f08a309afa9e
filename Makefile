.PHONY: build test lint race cross

build: ## a static binary in bin/
	CGO_ENABLED=0 go build -trimpath -ldflags=-s -o bin/muster ./cmd/muster

test:
	go test ./...

lint:
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go vet ./...
	go tool -modfile=tools/lint/go.mod golangci-lint run ./...

# The tests under test/ drive a separate binary, and planning has no goroutines.
race:
	go test -race ./mpi/... ./internal/comm/... ./internal/wireup/... ./internal/run/...

cross:
	CGO_ENABLED=0 GOARCH=arm64 go build ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./mpi/... ./examples/...
