package rabbitmq

import (
	"encoding/json"
	"fmt"
)

// state is what an end has the engine store for it.
type state interface{ sourceState | history }

func encodeState[S state](s S) []byte {
	data, _ := json.Marshal(s) // it cannot fail for these types
	return data
}

// decodeState leaves s as it is if nothing is stored yet.
func decodeState[S state](data []byte, s *S) error {
	if len(data) == 0 {
		return nil
	}
	if err := json.Unmarshal(data, s); err != nil {
		return fmt.Errorf("reading its stored state: %w", err)
	}
	return nil
}
