// Package backup makes and restores backups. A backup is a SQLite database, followed
// by a mark, a byte for the backup's format, and the SHA-256 of all before it.
package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ferry/ferry/internal/store/sqlite"
)

const (
	mark = "Ferry backup"
	// A cluster's backup has a format of its own, so that no Ferry takes it for a data folder's.
	format, clusterFormat = 1, 2
	trailerSize           = int64(len(mark) + 1 + sha256.Size)
)

// Make writes a backup of the store in dir to an empty file, whether or not a Ferry runs there.
// It refuses a store with damaged pages or lost commits.
func Make(ctx context.Context, dir string, file *os.File, room sqlite.Promise) error {
	if err := sqlite.Snapshot(ctx, dir, file.Name(), room); err != nil {
		return err
	}
	return seal(file, format)
}

func seal(file *os.File, format byte) error {
	sum, label := sha256.New(), append([]byte(mark), format)
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	sum.Write(label)
	_, err := file.Write(sum.Sum(label))
	return err
}

var errUnmarked = errors.New(`it is cut short or damaged, or not a backup; use a whole file that "ferry backup" made`)

// afterMark gives a backup's format and checksum.
func afterMark(file *os.File, info os.FileInfo) ([]byte, error) {
	size, trailer := info.Size()-trailerSize, make([]byte, trailerSize)
	if size > 0 && info.Mode().IsRegular() {
		if _, err := file.ReadAt(trailer, size); err != nil {
			return nil, err
		}
	}
	rest, marked := bytes.CutPrefix(trailer, []byte(mark))
	if !marked {
		return nil, errUnmarked
	}
	return rest, nil
}

// mayReplace refuses a path that holds anything but a backup, as when -c was left out before a config.
func mayReplace(path string) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a file; give the backup a file's name", path)
	case sqlite.Owns(path):
		return fmt.Errorf("%s is part of a store; give the backup another name", path)
	case err != nil || info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot tell whether %s is a backup (%w); remove it, or give the backup another name", path, errors.Unwrap(err))
	}
	defer file.Close()
	if _, err = afterMark(file, info); errors.Is(err, errUnmarked) {
		return fmt.Errorf("%s exists and is not a backup, so it stays; remove it, or give the backup another name", path)
	}
	return err
}

// verify gives the database in a backup that is whole, and the backup's format.
func verify(file *os.File) (*io.SectionReader, byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	rest, err := afterMark(file, info)
	if err != nil {
		return nil, 0, err
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, info.Size()-sha256.Size)); err != nil {
		return nil, 0, err
	}
	switch {
	case !bytes.Equal(sum.Sum(nil), rest[1:]):
		return nil, 0, errors.New("it is damaged: its checksum does not match; use another backup")
	case rest[0] > clusterFormat:
		return nil, 0, fmt.Errorf("it is a backup of format %d and this Ferry reads format %d; use a newer Ferry", rest[0], clusterFormat)
	}
	return io.NewSectionReader(file, 0, info.Size()-trailerSize), rest[0], nil
}

// Save puts the backup that fill writes at path, private to its owner, and gives its
// size. Unless the backup is whole and can be restored, what was at path stays.
func Save(path string, fill func(*os.File) error) (size int64, err error) {
	if err := mayReplace(path); err != nil {
		return 0, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".ferry-backup-")
	if err != nil {
		return 0, fmt.Errorf("cannot write %s (%w); check its folder", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return 0, err
	}
	database, _, err := verify(file)
	if err != nil {
		return 0, fmt.Errorf("the backup did not arrive whole, so %s was not written; try again", path)
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	// As a restore will. It may have come from a Ferry that does not check its backups.
	saved, err := sqlite.ReadSnapshot(file.Name())
	if err != nil {
		return 0, fmt.Errorf("%s was not written, since %w", path, err)
	}
	if err := saved.Close(); err != nil {
		return 0, err
	}
	return database.Size() + trailerSize, sqlite.Rename(file.Name(), path)
}

func openWhole(path string) (file *os.File, database *io.SectionReader, itsFormat byte, err error) {
	if file, err = os.Open(path); err != nil {
		return nil, nil, 0, fmt.Errorf("cannot read the backup: %w", err)
	}
	if database, itsFormat, err = verify(file); err != nil {
		return nil, nil, 0, errors.Join(fmt.Errorf("cannot restore %s: %w", path, err), file.Close())
	}
	return file, database, itsFormat, nil
}

// Restore makes the backup at path the store in dir. It checks all of the backup first.
// Without force it refuses to replace a store, with sqlite.ErrExists.
func Restore(path, dir string, force bool) error {
	file, database, itsFormat, err := openWhole(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if itsFormat == clusterFormat {
		return fmt.Errorf("%s is a backup of a cluster, which a data folder cannot hold; restore it with a config that has store.url", path)
	}
	return sqlite.Replace(dir, force, func(to *os.File) error {
		_, err := io.Copy(to, database)
		return err
	})
}
