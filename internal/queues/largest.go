package queues

import "github.com/ferry/ferry/adapters/message"

// Largest is the greatest Message.Size that Screen lets through, for a sender that
// is too far away to ask about each message.
func (b *Broker) Largest(to Destination) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	settings, err := b.settingsFor(to)
	if err != nil {
		return 0, err
	}
	largest := int64(settings.MaxMessageSize + new(message.Message).Size())
	if settings.Quota.Bytes > 0 {
		largest = min(largest, settings.Quota.Bytes)
	}
	return int(largest), nil
}
