// Package bench compares Ferry with a bare relay, on Linux:
//
//	go test ./bench -bench . -messages 100000 -size 1024 -rounds 3
//
// The two run turn about, each as a process of its own, on a source that has been
// filled beforehand. A rate counts from the start of the process to its exit.
package bench
