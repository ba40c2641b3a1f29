package backup

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/ferry/ferry/internal/post"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// clusterPrefix begins the keys that belong to a cluster and not to its messages: its
// name, its secret, and what its members tell each other.
const clusterPrefix = "cluster/"

// MakeFrom writes a backup of a cluster to an empty file, whether or not any member runs.
func MakeFrom(ctx context.Context, from *postgres.Store, file *os.File) error {
	founded := false
	err := sqlite.WriteSnapshot(file.Name(), func(put func(store.Put) error) ([]string, error) {
		return from.Snapshot(ctx, func(entry store.Put) error {
			if founded = true; strings.HasPrefix(entry.Key, clusterPrefix) {
				return nil
			}
			return put(entry)
		})
	})
	switch {
	case err != nil:
		return err
	case !founded:
		return errors.New("there is no store in the database; check store.url")
	}
	return seal(file, clusterFormat)
}

// RestoreInto makes the backup at path, a cluster's or a single instance's, the store of
// a cluster none of whose members is alive. Without force it refuses to replace a store
// that has been used, with postgres.ErrExists. It gives a single instance's name.
func RestoreInto(ctx context.Context, path string, to *postgres.Store, force bool) (instance string, err error) {
	file, _, itsFormat, err := openWhole(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	saved, err := sqlite.ReadSnapshot(path)
	if err != nil {
		return "", err
	}
	defer saved.Close()
	r := postgres.Replacement{Kept: []string{clusterPrefix + "name", clusterPrefix + "secret"}}
	if !force {
		r.Expendable = ofEmptyStart
	}
	if itsFormat == clusterFormat {
		posts, err := saved.Posts()
		if err != nil {
			return "", err
		}
		r.Entries, r.Posts = saved.Entries(store.Range{}), func() []string { return posts }
		return "", to.Replace(ctx, r)
	}
	name, err := saved.Get(store.NameKey)
	if err != nil {
		return "", err
	}
	s, err := newSplitter(ctx, saved)
	if err != nil {
		return "", err
	}
	defer s.close()
	r.Entries, r.Posts = s.entries, s.postNames
	return string(name), to.Replace(ctx, r)
}

// ofEmptyStart says whether members write this key with no bridge and no destination.
// What lies under a member's own post ends with that member.
func ofEmptyStart(key string) bool {
	for _, prefix := range []string{clusterPrefix, "instance/", strings.TrimSuffix(post.OfMember("").Key(""), "/")} {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}
