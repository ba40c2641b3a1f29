// Package bench measures Ferry against a bare relay and against other products, on
// Linux. docs/speed.md has the method and the figures.
//
//	go test ./bench -bench Targets
//	go test ./bench -bench Rates/RabbitMQ_to -messages 100000 -size 100 -rounds 5
package bench
