.PHONY: build test test-containers peers lint bench bench-targets soak soak-sim soak-chaos soak-mutation fuzz dist

build:
	CGO_ENABLED=0 go build -o bin/ferry ./cmd/ferry

test:
	@scripts/test.sh

test-containers:
	@scripts/containers.sh

dist:
	@scripts/dist.sh

fuzz:
	@scripts/fuzz.sh

peers:
	@scripts/peers.sh

lint:
	go vet ./...
	golangci-lint run ./...
	mvn -q -B -f examples/jms/pom.xml compile checkstyle:check

BENCH = go test ./bench -timeout 1h -bench

bench-targets:
	$(BENCH) Targets -plot ../docs/images/speed.svg

bench: bench-targets
	$(BENCH) 'Rates/^(Rabbit|Jet)' -size 100
	$(BENCH) 'Rates/^(Rabbit|Jet)' -size 65536 -messages 4000
	$(BENCH) 'Rates/^(Rabbit|Jet)' -size 1048576 -messages 250
	$(BENCH) Rates -bridges 100 -messages 100000
	$(BENCH) 'Rates/^(Without|Ferry|Kafka)'
	$(BENCH) Rates/ActiveMQ -messages 20000
	$(BENCH) Transform -rounds 5
	$(BENCH) Memory
	$(BENCH) Kills
	$(BENCH) Cluster -messages 100000
	$(BENCH) STOMPListener -rounds 5
	$(BENCH) JMS -rounds 5
	$(BENCH) Outage -messages 500000
	$(BENCH) Backlog -messages 5000000
	$(BENCH) Overload -plot ../docs/images/overload.svg
	$(BENCH) Status -bridges 500 -benchtime 20x
	go test ./adapters/kafka -run '^$$' -bench 'Send|Take' -benchtime 200000x -count 9
	go test ./adapters/stomp -run '^$$' -bench 'Send|Take' -benchtime 20000x -count 3

soak: soak-sim soak-chaos

soak-sim:
	go test ./internal/testing/sim -count 1 -timeout 2h -v -run 'Schedules|Pair' -schedules 100000 -pairs

soak-chaos:
	FERRY_REQUIRE_PEERS=1 FERRY_TEST_FULL=all go test ./adapters/nats ./e2e -p 1 -count 1 -timeout 4h -v

soak-mutation:
	go run ./internal/testing/sim/mutation
