package message

import "encoding/base64"

// BodyChange is a well-formed CarryHeader that asks for another body.
func BodyChange(from, to []byte) string {
	change := List{Uint8(tagBody), checksum(Bytes(from)), Bytes(to)}
	return base64.RawURLEncoding.EncodeToString(appendValue(nil, List{bodySum(&Message{Body: from}), List{change}}))
}
