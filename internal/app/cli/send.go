package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/message"
	"github.com/ferry/ferry/internal/base/textfile"
	"github.com/ferry/ferry/internal/engine"
	"github.com/ferry/ferry/internal/wire/msgjson"
)

const (
	// maxLine holds a message of 16 MiB in base64. A longer line is refused.
	maxLine = 32 << 20
	// readAhead is the most input that is read before what came earlier is sent.
	readAhead = 1 << 20
)

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "send ENDPOINT [BODY]", Short: "Send one message, or one for each line of standard input", Args: takes,
		Example: `  ferry send queue:orders hello
  ferry send 'amqp://localhost?queue=orders' hello
  ferry send 'nats://localhost?subject=orders.new' --json < orders.jsonl`,
		RunE: send,
	}
	cmd.Flags().Bool("json", false, "read each message as JSON")
	configFlag(cmd)
	serverFlags(cmd)
	return cmd
}

func send(cmd *cobra.Command, args []string) error {
	d, err := newDirect(cmd, args[0])
	if err != nil {
		return err
	}
	if _, err := d.adapter.DescribeTarget(d.link); err != nil {
		return usageError{err}
	}
	s := &sender{direct: d, asJSON: isOn(cmd, "json"), run: rand.Uint64(), fromLines: len(args) == 1}
	var body message.Message
	if !s.fromLines {
		if body, err = s.parse([]byte(args[1])); err != nil {
			return usagef("BODY: %w", err)
		}
	}
	ctx := cmd.Context()
	err = d.timed(ctx, func(ctx context.Context) (err error) {
		if s.target, err = d.adapter.OpenTarget(ctx, d.link); err == nil {
			_, err = s.target.Recover(ctx, d.checkpoint(s.target.Caps().Caps))
		}
		return err
	})
	if s.target != nil {
		defer s.target.Close()
	}
	switch {
	case err != nil:
	case s.fromLines:
		err = s.addLines(ctx, cmd.InOrStdin())
	default:
		err = s.add(ctx, 1, body)
	}
	// What came before a bad line is sent, so that the user can go on from there.
	if err = cmp.Or(s.flush(ctx), err); err != nil {
		return fmt.Errorf("%w\n%s", err, s.tally())
	}
	fmt.Fprintln(cmd.ErrOrStderr(), s.tally())
	return nil
}

// sender gathers messages into batches. An item's number is its line.
type sender struct {
	direct
	target            adapters.Target
	asJSON, fromLines bool
	run               uint64
	batch             []adapters.Item
	// late counts those sent that follow one that was not.
	sent, late, unknown int
}

func (s *sender) parse(text []byte) (message.Message, error) {
	if s.asJSON {
		return msgjson.Decode(text, time.Now())
	}
	return message.Message{Body: append([]byte{}, text...)}, nil
}

func (s *sender) addLines(ctx context.Context, input io.Reader) error {
	// Before any read that may wait, send what there is: a typed line goes at
	// once, and a file in large batches.
	eager := readerFunc(func(p []byte) (int, error) {
		if err := s.flush(ctx); err != nil {
			return 0, err
		}
		return input.Read(p)
	})
	lines := bufio.NewScanner(textfile.Decode(bufio.NewReaderSize(eager, readAhead)))
	lines.Buffer(nil, maxLine+len("\r\n"))
	lines.Split(wholeLines())
	number := uint64(1)
	// After an error, Scan still gives the part of a line that it has.
	for ; lines.Scan() && lines.Err() == nil; number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if bytes.IndexByte(lines.Bytes(), '\r') >= 0 {
			return s.at(number, errors.New(`has a lone carriage return; end lines with LF or CRLF, or write it as \r with --json`))
		}
		m, err := s.parse(lines.Bytes())
		if err != nil {
			return s.at(number, err)
		}
		if err := s.add(ctx, number, m); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return s.at(number, fmt.Errorf("longer than %d MiB; each line is one message", maxLine>>20))
	}
	return lines.Err()
}

// wholeLines is bufio.ScanLines without its search from the line's start after
// every read, which makes a long line slow.
func wholeLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (s *sender) at(line uint64, err error) error {
	if !s.fromLines {
		return err
	}
	return fmt.Errorf("line %d: %w", line, err)
}

func (s *sender) add(ctx context.Context, line uint64, m message.Message) error {
	if err := s.target.Screen(&m); err != nil {
		return s.at(line, err)
	}
	s.batch = append(s.batch, adapters.Item{Mark: adapters.Mark{Run: s.run, Number: line}, Message: &m})
	if len(s.batch) < engine.Defaults().Batch.Size {
		return nil
	}
	return s.flush(ctx)
}

// flush names the first message of the batch that the target did not accept.
func (s *sender) flush(ctx context.Context) error {
	batch := s.batch
	if s.batch = nil; len(batch) == 0 {
		return nil
	}
	return s.timed(ctx, func(ctx context.Context) (err error) {
		report := s.target.Send(ctx, batch)()
		results := make([]adapters.Result, len(batch))
		copy(results, report.Results)
		for i, result := range results {
			cause := cmp.Or(report.Err, errors.New("the target did not confirm the message"))
			switch result.Outcome {
			case adapters.Accepted:
				if s.sent++; err != nil {
					s.late++
				}
				continue
			case adapters.Refused:
				cause = errors.New(result.Reason)
			case adapters.Unknown:
				s.unknown++
			}
			if err == nil {
				err = s.at(batch[i].Mark.Number, cause)
			}
		}
		return err
	})
}

func (s *sender) tally() string {
	text := "sent " + counted(s.sent, "message")
	if s.late > 0 {
		text += fmt.Sprintf(", %d of them from after that line", s.late)
	}
	if s.unknown > 0 {
		text += fmt.Sprintf("; %d more may or may not have arrived", s.unknown)
	}
	return text
}
