package testpeer

import (
	"strings"
	"sync"
)

// Warnings are an adapter's lasting warnings that have not ended.
type Warnings struct{ texts sync.Map }

// While serves as a link's Lasting.
func (w *Warnings) While(text string) (end func()) {
	w.texts.Store(text, true)
	return func() { w.texts.Delete(text) }
}

// Has says whether one of them has these words.
func (w *Warnings) Has(words string) bool {
	for text := range w.texts.Range {
		if strings.Contains(text.(string), words) {
			return true
		}
	}
	return false
}
