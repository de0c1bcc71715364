export CGO_ENABLED = 0

.PHONY: build demo test test-race test-real test-faults lint bench

build: ## both binaries, into bin/
	go build -o bin/ ./cmd/...

demo: ## a hub and a simulated fleet, until Ctrl-C
	go build -o bin/ ./cmd/fleetstream
	bin/fleetstream demo

test: ## all tests that need only Go
	go test -count=1 ./...

test-race: ## the concurrent code under the race detector, which needs a C compiler
	CGO_ENABLED=1 go test -race -short -count=1 ./events/client ./projections/... ./internal/...

test-real: ## tests against real programs, which must be on PATH; .ci/run installs them
	go test -tags real -run '^TestReal' -count=1 -p 1 -timeout 20m ./...

lint:
	go vet -tags real ./...
	golangci-lint run ./...
