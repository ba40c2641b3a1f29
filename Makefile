.PHONY: build test peers lint bench fuzz dist

build:
	CGO_ENABLED=0 go build -o bin/ferry ./cmd/ferry

test:
	@scripts/test.sh

dist:
	@scripts/dist.sh

fuzz:
	@scripts/fuzz.sh

peers:
	@scripts/peers.sh

lint:
	go vet ./...
	golangci-lint run ./...

bench:
	go test ./bench -bench 'RabbitMQ|Kafka'
	go test ./bench -bench ActiveMQ -messages 20000
	go test ./bench -bench STOMPListener -rounds 5
	go test ./bench -bench Link -timeout 30m
	go test ./bench -bench Outage -messages 500000
	go test ./bench -bench Backlog -messages 5000000 -timeout 1h
	go test ./bench -bench Overload -plot ../docs/images/overload.svg
	go test ./bench -bench Status -benchtime 20x
	go test ./adapters/kafka -run '^$$' -bench 'Send|Take' -benchtime 200000x -count 9
	go test ./adapters/stomp -run '^$$' -bench 'Send|Take' -benchtime 20000x -count 3
