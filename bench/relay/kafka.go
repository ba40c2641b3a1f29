package main

import (
	"context"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
)

// kafkaToKafka copies partition 0 with kafka-go's Reader and Writer, and waits for
// all replicas as Ferry does.
func kafkaToKafka(j job) {
	ctx := context.Background()
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: strings.Split(j.from.Host, ","), Topic: j.from.Query().Get("topic"),
		QueueCapacity: j.window, MaxBytes: 4 << 20, MaxWait: 10 * time.Millisecond,
	})
	writer := &kafka.Writer{
		Addr: kafka.TCP(strings.Split(j.to.Host, ",")...), Topic: j.to.Query().Get("topic"),
		RequiredAcks: kafka.RequireAll, BatchSize: j.window, BatchBytes: 1_000_000, BatchTimeout: time.Millisecond,
	}
	batches := make(chan []kafka.Message, 1)
	go func() {
		defer close(batches)
		for left := j.count; left > 0; left -= j.window {
			batch := make([]kafka.Message, min(left, j.window))
			for i := range batch {
				batch[i].Value = must(reader.FetchMessage(ctx)).Value
			}
			batches <- batch
		}
	}()
	for batch := range batches {
		check(writer.WriteMessages(ctx, batch...))
	}
	check(writer.Close())
}
