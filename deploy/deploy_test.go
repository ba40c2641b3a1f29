package deploy_test

import (
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/ferry/ferry/internal/app/instance"
	"github.com/ferry/ferry/internal/config"
)

func TestEveryConfigLoadsAndFitsWhatRunsIt(t *testing.T) {
	t.Setenv("FERRY_TOKEN", "a long random text")
	grace := regexp.MustCompile(`(?m)^ *(?:TimeoutStopSec=|stop_grace_period: |terminationGracePeriodSeconds: )(\d+)s?$`)
	for path, runner := range map[string]string{
		"ferry.yaml":            "debian/ferry.service",
		"compose/ferry.yaml":    "compose/compose.yaml",
		"kubernetes/ferry.yaml": "kubernetes/statefulset.yaml",
	} {
		c, err := config.Load(path, config.Checks{Adapters: instance.Adapters(nil), Levels: true})
		if err != nil || c.Data != "/var/lib/ferry" {
			t.Errorf("%s keeps its data in %q, or has mistakes:\n%v", path, c.Data, err)
		}
		text, err := os.ReadFile(runner)
		seconds := grace.FindSubmatch(text)
		if err != nil || seconds == nil {
			t.Fatalf("%s gives no time for a stop: %v", runner, err)
		}
		if killed, _ := time.ParseDuration(string(seconds[1]) + "s"); killed <= c.Shutdown.Timeout {
			t.Errorf("%s kills Ferry after %v, and its stop may take %v", runner, killed, c.Shutdown.Timeout)
		}
	}
}
