package instance

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// filesWith names those of the data folder that hold text.
func (r *rig) filesWith(text string) (names []string) {
	paths, err := filepath.Glob(filepath.Join(r.first.Data, "ferry.db*"))
	r.must(err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if r.must(err); bytes.Contains(content, []byte(text)) {
			names = append(names, filepath.Base(path))
		}
	}
	return names
}

func TestTheOldPasswordOfAnEditedOrDeletedBridgeIsInNoFile(t *testing.T) {
	r := start(t, "queues: {other: {}}")
	keys := func(password string) string {
		return fmt.Sprintf(`"source":"queue:in","target":"nats://ann:%s@$CLOSED?subject=s"`, password)
	}
	r.want(200, "", create("b", keys("hush-first")))
	r.send("queues/other", slices.Repeat([]string{"a message that moves rows about"}, 50)...)
	r.restart()
	if len(r.filesWith("hush-first")) == 0 {
		t.Fatal("the password was not stored")
	}
	r.want(200, "", `PUT /v1/bridges/b {"definition":{`+keys("hush-second")+`}}`)
	r.want(200, "", "POST /v1/bridges/b/stop")
	r.want(200, "", "DELETE /v1/bridges/b?force=true")
	// A reader may have put off the emptying of the log.
	for deadline := time.Now().Add(time.Minute); len(r.filesWith("hush")) > 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("a password is readable in %v", r.filesWith("hush"))
		}
	}
}
