package repair

import (
	"fmt"

	"github.com/ferry/ferry/internal/store"
	"github.com/ferry/ferry/internal/store/deadletter"
	"github.com/ferry/ferry/internal/store/schema"
)

// auditRecords looks at what is neither a queue's nor a journal's.
func auditRecords(db *store.DB, mend *store.Mender) (findings []store.Finding, err error) {
	letters, err := deadletter.Audit(db, mend)
	if err != nil {
		return nil, err
	}
	if letters.Damaged > 0 {
		findings = append(findings, letters)
	}
	for _, lost := range []struct{ key, detail string }{
		{schema.InstanceName, "its name is damaged; give it as name in the config, or the host's name is used"},
		{schema.InstanceID, "its identity is damaged, so it gets a new one"},
	} {
		err := db.Walk(store.Only(lost.key), func(key string, value []byte) error {
			if len(value) == 0 {
				mend.Delete(store.Only(key))
				findings = append(findings, store.Finding{Place: "the instance", Detail: lost.detail})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	err = db.Walk(store.Prefix(schema.Roster), func(key string, value []byte) error {
		if _, _, intact := store.Unseal(value); !intact {
			mend.Delete(store.Only(key))
			findings = append(findings, store.Finding{
				Place:  fmt.Sprintf("bridge %q", key[len(schema.Roster):]),
				Detail: "its stored definition or stop is damaged; create or stop it again",
			})
		}
		return nil
	})
	return findings, err
}
