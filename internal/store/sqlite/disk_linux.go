package sqlite

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func diskFree(dir string) (int64, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(dir, &fs)
	return available(&fs), err
}

// available counts blocks of Frsize. Bsize is only the best size for a transfer, and on virtiofs 256 times as much.
func available(fs *unix.Statfs_t) int64 {
	return int64(fs.Bavail * uint64(cmp.Or(fs.Frsize, fs.Bsize)))
}

func allocate(file *os.File, from, to int64) error {
	if err := unix.Fallocate(int(file.Fd()), 0, from, to-from); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return fillWithNoise(file, from, to)
}
