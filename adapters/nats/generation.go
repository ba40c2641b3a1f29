package nats

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// generationSuffix numbers the consumers of an interest stream. Such a stream drops its
// messages the moment that nobody wants them, and a dead connection's request to delete a
// consumer can arrive at any time. So there each connection's consumer has a new name, and
// the one before goes only once that exists.
const generationSuffix = suffixStart + "generation"

func (s *stream) generationName(number uint64) string {
	if number == 1 {
		return consumerName(s.link)
	}
	return consumerName(s.link) + generationSuffix + strconv.FormatUint(number, 10)
}

// generations names the link's consumers, oldest first, and the one to follow them.
func (s *stream) generations(ctx context.Context) (present []string, next string, err error) {
	handle, err := s.js.Stream(ctx, s.config.Name)
	if err != nil {
		return nil, "", s.fault(err)
	}
	var numbers []uint64
	list := handle.ConsumerNames(ctx)
	for name := range list.Name() {
		number, _ := strconv.ParseUint(strings.TrimPrefix(strings.TrimPrefix(name, consumerName(s.link)), generationSuffix), 10, 32)
		if number = max(number, 1); name == s.generationName(number) {
			numbers = append(numbers, number)
		}
	}
	if list.Err() != nil {
		return nil, "", fmt.Errorf("listing the consumers of %w", s.fault(list.Err()))
	}
	slices.Sort(numbers)
	next = s.generationName(1)
	for _, number := range numbers {
		present, next = append(present, s.generationName(number)), s.generationName(number+1)
	}
	return present, next, nil
}
