//go:build unix && !linux

package sqlite

import "golang.org/x/sys/unix"

func diskFree(dir string) (int64, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(dir, &fs)
	return int64(fs.Bavail * uint64(fs.Bsize)), err
}
