package sqlite

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
)

// The layout of a write-ahead log is that of https://sqlite.org/fileformat2.html#walformat.
const (
	logHeaderSize, frameHeaderSize = 32, 24
	frameSize                      = frameHeaderSize + pageSize
)

// writeLog is a write-ahead log as it lies on disk, with what SQLite would pass over.
type writeLog struct {
	// frames end with the last commit since the log was begun afresh.
	frames []frame
	// sound counts the frames that SQLite accepts: those up to the last commit before any damage.
	sound int
	salt  string
}

type frame struct {
	// page is zero in a frame that is left from an earlier log.
	page uint32
	// pages is the size of the database if this frame ends a commit, and otherwise zero.
	pages uint32
}

// readLog gives an empty log if there is none.
func readLog(path string) (log writeLog, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return log, nil
	} else if err != nil {
		return log, err
	}
	defer file.Close()
	in, header, b := bufio.NewReaderSize(file, 1<<20), make([]byte, logHeaderSize), make([]byte, frameSize)
	_, err = io.ReadFull(in, header)
	sum := logSum{bigEndian: header[3]&1 == 1}
	sum.add(header[:24])
	unbroken, end := header[0] != 0 && sum.is(header[24:]), 0 // zeros have a right checksum too
	var salt string
	if unbroken {
		salt = string(header[16:24])
	}
	for err == nil {
		if _, err = io.ReadFull(in, b); err != nil {
			break
		}
		f := frame{binary.BigEndian.Uint32(b), binary.BigEndian.Uint32(b[4:])}
		if salt == "" && f.page != 0 {
			salt = string(b[8:16])
		}
		// Frames with another salt are left from before the log was begun afresh.
		current := string(b[8:16]) == salt
		sum.add(b[:8])
		sum.add(b[frameHeaderSize:])
		if unbroken = unbroken && current && sum.is(b[16:]); !current {
			f.pages = 0
			if salt != "" && string(b[8:12]) != salt[:4] && string(b[12:16]) != salt[4:] { // and not only damaged
				f.page = 0
			}
		}
		if log.frames = append(log.frames, f); f.pages != 0 {
			if end = len(log.frames); unbroken {
				log.sound = end
			}
		}
	}
	if log.frames, log.salt = log.frames[:end], salt; errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return log, err
}

// syncLog makes a commit last that a kill has left written but not synced, before anything relies on it.
func syncLog(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// droppedFromLog looks twice, since a log that a Ferry is writing can seem broken, but not twice in one place.
func droppedFromLog(path string, noDatabase bool) (commits int64, err error) {
	first, err := readLog(path)
	if err != nil || first.dropped(noDatabase) == 0 {
		return 0, err
	}
	second, err := readLog(path)
	if err != nil || second.sound != first.sound || second.salt != first.salt {
		return 0, err
	}
	return second.dropped(noDatabase), nil
}

// dropped counts the commits that were synced and that SQLite would pass over. The last one does not count
// among those behind damage, since a power cut may have torn it before it was synced.
func (l writeLog) dropped(noDatabase bool) (commits int64) {
	frames := l.frames
	if !noDatabase {
		frames, commits = frames[l.sound:], -1
	}
	for _, f := range frames {
		if f.pages != 0 {
			commits++
		}
	}
	return max(0, commits)
}

// logSum is the checksum that runs through a log.
type logSum struct {
	bigEndian bool
	a, b      uint32
}

func (s *logSum) add(data []byte) {
	var order binary.ByteOrder = binary.LittleEndian
	if s.bigEndian {
		order = binary.BigEndian
	}
	for ; len(data) >= 8; data = data[8:] {
		s.a += order.Uint32(data) + s.b
		s.b += order.Uint32(data[4:]) + s.a
	}
}

func (s *logSum) is(stored []byte) bool {
	return s.a == binary.BigEndian.Uint32(stored) && s.b == binary.BigEndian.Uint32(stored[4:])
}
