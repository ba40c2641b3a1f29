// Package e2e tests the built binary against real brokers, on Linux.
//
// FERRY_TEST_FULL=1 gives the tests their full sizes. FERRY_TEST_SEED, a number,
// moves the points at which faults strike.
package e2e
