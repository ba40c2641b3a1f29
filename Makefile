.PHONY: build test peers lint bench

build:
	CGO_ENABLED=0 go build -o bin/ferry ./cmd/ferry

test:
	@scripts/test.sh

peers:
	@scripts/peers.sh

lint:
	go vet ./...
	golangci-lint run ./...

bench:
	go test ./bench -bench . -timeout 30m
