package configs_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ferry/ferry/internal/app/instance"
	"github.com/ferry/ferry/internal/config"
	"github.com/ferry/ferry/internal/testing/testnet"
)

func TestEveryExampleLoads(t *testing.T) {
	t.Setenv("RABBIT_PASSWORD", `p#a: $x"@/%`)
	// A copy, so that the files which an operator supplies can be added.
	dir := t.TempDir()
	secrets := filepath.Join(dir, "production", "secrets")
	err := errors.Join(os.CopyFS(dir, os.DirFS(".")), os.MkdirAll(secrets, 0o700))
	for _, name := range []string{"ca.pem", "ferry.pem", "ferry.key", "ferry.creds"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(secrets, name), []byte("stand-in"), 0o600))
	}
	for _, site := range []string{"shop", "head-office"} {
		secrets := filepath.Join(dir, site, "secrets")
		err = errors.Join(err, os.MkdirAll(secrets, 0o700))
		_, certErr := testnet.WriteCerts(secrets)
		err = errors.Join(err, certErr)
		for _, name := range []string{"shop-17.token", "ops.token"} {
			err = errors.Join(err, os.WriteFile(filepath.Join(secrets, name), []byte(name), 0o600))
		}
	}
	single, _ := filepath.Glob("*.yaml")
	single = slices.DeleteFunc(single, func(name string) bool { return name == "alerts.yaml" }) // which is for Prometheus
	folders, _ := filepath.Glob("*/ferry.yaml")
	if err != nil || len(single) == 0 || len(folders) == 0 {
		t.Fatalf("found %v and %v: %v", single, folders, err)
	}

	for _, example := range append(single, folders...) {
		c, err := config.Load(filepath.Join(dir, example), config.Checks{Adapters: instance.Adapters(nil), Levels: true})
		if err != nil || len(c.Bridges)+len(c.Broker.Destinations) == 0 {
			t.Errorf("%s defines nothing, or has mistakes:\n%v", example, err)
		}
	}
}
