// Package e2e tests the built binary on Linux. RabbitMQ, NATS and ActiveMQ are
// real; Kafka is kfake, a stand-in.
//
// FERRY_TEST_FULL=1 gives the tests their full sizes, except the storms with Kafka
// or ActiveMQ, which need FERRY_TEST_FULL=all. FERRY_TEST_SEED, a number, moves the
// points at which faults strike.
package e2e
