package configs_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/adapters/nats"
	"github.com/ferry/ferry/adapters/rabbitmq"
	"github.com/ferry/ferry/bridge"
	"github.com/ferry/ferry/internal/config"
)

func TestEveryExampleLoads(t *testing.T) {
	t.Setenv("RABBIT_PASSWORD", `p#a: $x"@/%`)
	// A copy, so that the files which an operator supplies can be added. Loading
	// only checks that they can be read.
	dir := t.TempDir()
	secrets := filepath.Join(dir, "production", "secrets")
	err := errors.Join(os.CopyFS(dir, os.DirFS(".")), os.MkdirAll(secrets, 0o700))
	for _, name := range []string{"ca.pem", "ferry.pem", "ferry.key", "ferry.creds"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(secrets, name), []byte("stand-in"), 0o600))
	}
	single, _ := filepath.Glob("*.yaml")
	folders, _ := filepath.Glob("*/ferry.yaml")
	if err != nil || len(single) == 0 || len(folders) == 0 {
		t.Fatalf("found %v and %v: %v", single, folders, err)
	}

	rabbit := rabbitmq.New(rabbitmq.Options{})
	byScheme := map[string]adapters.Adapter{"amqp": rabbit, "amqps": rabbit, "nats": nats.New(nats.Options{})}
	for _, example := range append(single, folders...) {
		c, err := config.Load(filepath.Join(dir, example), func(b bridge.Config) []bridge.Mistake { return b.Mistakes(byScheme) })
		if err != nil || len(c.Bridges) == 0 {
			t.Errorf("%s has %d bridges:\n%v", example, len(c.Bridges), err)
		}
	}
}
