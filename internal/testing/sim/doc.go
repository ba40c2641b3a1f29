// Package sim runs whole Ferries on a simulated clock, disk and network, under faults
// that a seed decides. It has only tests; docs/simulation.md describes them.
package sim
