package amqp

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
)

// An id that is no string becomes the text that JMS shows for it, so that a selector finds it.
const (
	typedID  = "ID:AMQP_"
	uuidID   = typedID + "UUID:"
	ulongID  = typedID + "ULONG:"
	binaryID = typedID + "BINARY:"
	// stringID goes before a string that would be taken for one of the others.
	stringID = typedID + "STRING:"
)

func idText(id any) (string, error) {
	switch id := id.(type) {
	case nil:
		return "", nil
	case UUID:
		return uuidID + id.String(), nil
	case uint64:
		return ulongID + strconv.FormatUint(id, 10), nil
	case []byte:
		return fmt.Sprintf("%s%X", binaryID, id), nil
	case string:
		if strings.HasPrefix(id, typedID) {
			return stringID + id, nil
		}
		return id, nil
	}
	return "", Errorf(DecodeError, "a message-id or correlation-id must be a string, ulong, uuid or binary")
}

// idOf undoes idText.
func idOf(text string) any {
	switch {
	case text == "":
		return nil
	case !utf8.ValidString(text):
		return []byte(text)
	case strings.HasPrefix(text, stringID):
		return text[len(stringID):]
	case strings.HasPrefix(text, uuidID):
		if id, err := uuid.Parse(text[len(uuidID):]); err == nil {
			return id
		}
	case strings.HasPrefix(text, ulongID):
		if id, err := strconv.ParseUint(text[len(ulongID):], 10, 64); err == nil {
			return id
		}
	case strings.HasPrefix(text, binaryID):
		if id, err := hex.DecodeString(text[len(binaryID):]); err == nil {
			return id
		}
	}
	return text
}
