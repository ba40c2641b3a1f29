package backup

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/ferry/ferry/internal/cluster/assignment"
	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/postgres"
	"github.com/ferry/ferry/internal/store/schema"
	"github.com/ferry/ferry/internal/store/sqlite"
)

// MakeFrom writes a backup of a cluster to an empty file, whether or not any member runs.
func MakeFrom(ctx context.Context, from *postgres.Store, file *os.File) error {
	founded := false
	err := sqlite.WriteSnapshot(file.Name(), func(put func(store.Put) error) ([]string, error) {
		return from.Snapshot(ctx, func(entry store.Put) error {
			if founded = true; strings.HasPrefix(entry.Key, schema.Cluster) {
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
	r := postgres.Replacement{Kept: []string{schema.ClusterName, schema.ClusterSecret}}
	if !force {
		r.Expendable = ofEmptyStart
	}
	if itsFormat == clusterFormat {
		assignments, err := saved.Assignments()
		if err != nil {
			return "", err
		}
		r.Entries, r.Assignments = saved.Entries(store.Range{}), func() []string { return assignments }
		return "", to.Replace(ctx, r)
	}
	name, err := saved.Get(schema.InstanceName)
	if err != nil {
		return "", err
	}
	s, err := newSplitter(ctx, saved)
	if err != nil {
		return "", err
	}
	defer s.bodies.close()
	r.Entries, r.Assignments = s.entries, s.assignmentNames
	return string(name), to.Replace(ctx, r)
}

// ofEmptyStart says whether members write this key with no bridge and no destination.
// What lies under a member's own assignment ends with that member.
func ofEmptyStart(key string) bool {
	for _, prefix := range []string{schema.Cluster, schema.Instance, strings.TrimSuffix(assignment.OfMember("").Key(""), "/")} {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}
