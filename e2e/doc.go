// Package e2e tests the built binary on Linux. The brokers are real, but where
// Apache Kafka is not installed, kfake stands in for it.
// docs/testing.md has the sizes and the seeds.
package e2e
