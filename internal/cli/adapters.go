package cli

import (
	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/instance"
)

// byScheme lists the adapters for commands that have no broker of their own.
func byScheme() map[string]adapters.Adapter { return instance.Adapters(nil) }
