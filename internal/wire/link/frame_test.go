package link

import (
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/testing/testpeer/messagegen"
	"github.com/ferry/ferry/qos"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

var (
	marks = rapid.Custom(func(t *rapid.T) Mark {
		return Mark{Run: rapid.Uint64().Draw(t, "run"), Number: rapid.Uint64().Draw(t, "number")}
	})
	batches = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) adapters.Item {
		return adapters.Item{Mark: adapters.Mark(marks.Draw(t, "mark")), Message: new(messagegen.Message().Draw(t, "message"))}
	}), 0, 4)
	requests = rapid.Custom(func(t *rapid.T) Request {
		return Request{
			Selector: rapid.String().Draw(t, "selector"), Level: qos.Level(rapid.IntRange(0, 2).Draw(t, "level")),
			Last: marks.Draw(t, "last"), Unanswered: rapid.SliceOf(marks).Draw(t, "unanswered"), State: messagegen.Bytes().Draw(t, "state"),
		}
	})
)

func pack(t rapid.TB, request Request, items []adapters.Item) []byte {
	frame, err := Pack(request, items, noon)
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

func TestAFrameKeepsEveryFieldAndTheTimeRemaining(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request, items := requests.Draw(t, "request"), batches.Draw(t, "items")
		skew := time.Duration(rapid.Int64Range(-1e12, 1e12).Draw(t, "skew")) * time.Microsecond
		gotRequest, got, err := Unpack[Request](pack(t, request, items), noon.Add(skew))
		if diff := cmp.Diff(request, gotRequest, cmpopts.EquateEmpty()); err != nil || diff != "" || len(got) != len(items) {
			t.Fatalf("%d of %d items, %v\n%s", len(got), len(items), err, diff)
		}
		for i, item := range items {
			want := *item.Message
			if !want.Expires.IsZero() {
				want.Expires = want.Expires.Add(skew)
			}
			if !want.DeliverAt.IsZero() {
				want.DeliverAt = want.DeliverAt.Add(skew)
			}
			if diff := messagegen.Diff(want, *got[i].Message); diff != "" || got[i].Mark != item.Mark {
				t.Fatalf("item %d has the mark %v\n%s", i, got[i].Mark, diff)
			}
		}
	})
}

func TestAChangedOrShortenedFrameIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		frame := pack(t, requests.Draw(t, "request"), batches.Draw(t, "items"))
		at := rapid.IntRange(0, len(frame)-1).Draw(t, "at")
		changed := slices.Clone(frame)
		changed[at] ^= rapid.ByteMin(1).Draw(t, "bits")
		for _, bad := range [][]byte{changed, frame[:at]} {
			if _, _, err := Unpack[Request](bad, noon); !errors.Is(err, errDamaged) {
				t.Fatalf("got: %v", err)
			}
		}
	})
}

func TestAnyContentGivesAnErrorOrItemsThatCanBePackedAgain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content, err := decoder().DecodeAll(pack(t, Request{}, batches.Draw(t, "items"))[contentAt:], make([]byte, 0, 1<<20))
		if err != nil {
			t.Fatal(err)
		}
		content[rapid.IntRange(0, len(content)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		content = content[:len(content)-rapid.IntRange(0, len(content)).Draw(t, "cut")]
		if request, items, err := Unpack[Request](seal(content, noon), noon); err == nil {
			pack(t, request, items)
		}
	})
}

func TestAFrameCannotHoldMoreThanItDeclaresOrThanTheLimits(t *testing.T) {
	declaring := func(size uint32) []byte {
		frame := pack(t, Request{}, []adapters.Item{{Message: &message.Message{Body: make([]byte, 1<<20)}}})
		order.PutUint32(frame[sizeAt:], size)
		order.PutUint32(frame, crc32.Checksum(frame[sizeAt:], castagnoli))
		return frame
	}
	withItems := func(n int) []byte {
		return seal(append([]byte("\x00\x00\x00\x02{}"), make([]byte, n*(markSize+lengthSize))...), noon)
	}
	for i, c := range []struct {
		frame []byte
		want  error
	}{{declaring(100), errDamaged}, {declaring(MaxFrame + 1), ErrTooLarge}, {withItems(MaxItems), nil}, {withItems(MaxItems + 1), ErrTooLarge}} {
		if _, _, err := Unpack[Request](c.frame, noon); !errors.Is(err, c.want) {
			t.Errorf("case %d: got %v, want %v", i, err, c.want)
		}
	}
}

func TestADeclaredSizeTakesNoMemoryWithoutTheBytes(t *testing.T) {
	frame := pack(t, Request{}, nil)
	order.PutUint32(frame[sizeAt:], MaxFrame)
	order.PutUint32(frame, crc32.Checksum(frame[sizeAt:], castagnoli))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, _, err := Unpack[Request](frame, noon)
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, errDamaged) || taken > Upfront {
		t.Errorf("%d bytes took %d: %v", len(frame), taken, err)
	}

	zeros := make([]byte, 2*Upfront)
	_, items, err := Unpack[Request](pack(t, Request{}, []adapters.Item{{Message: &message.Message{Body: zeros}}}), noon)
	if err != nil || !slices.Equal(items[0].Message.Body, zeros) {
		t.Errorf("a frame that does expand so far was not read: %v", err)
	}
}

func TestAFrameOfVersion1IsStillRead(t *testing.T) {
	frame, _ := hex.DecodeString("b87c7b1a000000500006476672e3500028b52ffd0000810200000000287b226c6576656c223a226475706c69636174652d6f6b6179222c226c617374223a2231302e35227d00000000000000240000000000000006000000100a0ef8cdbd950d000e030a68656c6c6f")
	request, items, err := Unpack[Request](frame, noon.Add(time.Hour))
	if err != nil || len(items) != 1 {
		t.Fatal(len(items), err)
	}
	if request.Level != qos.DuplicateOkay || request.Last != (Mark{Run: 36, Number: 5}) || items[0].Mark != (adapters.Mark{Run: 36, Number: 6}) {
		t.Errorf("got %+v and %v", request, items[0].Mark)
	}
	if diff := messagegen.Diff(message.Message{Body: []byte("hello"), Expires: noon.Add(time.Hour + time.Minute)}, *items[0].Message); diff != "" {
		t.Error(diff)
	}
}

func TestAFailureKeepsItsKind(t *testing.T) {
	for _, kind := range []error{adapters.ErrFull, adapters.ErrLocked, errDamaged} {
		frame, _ := Pack(Answer{Failure: NewFailure(fmt.Errorf("why: %w", kind))}, nil, noon)
		answer, _, err := Unpack[Answer](frame, noon)
		if err != nil || answer.Failure.Text != "why: "+kind.Error() {
			t.Fatal(answer, err)
		}
		for _, other := range []error{adapters.ErrFull, adapters.ErrLocked} {
			if errors.Is(answer.Failure, other) != errors.Is(kind, other) {
				t.Errorf("%q arrived as %+v", kind, *answer.Failure)
			}
		}
	}
}
