package configs_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer"
)

const alertCases = "testdata/alerts_test.yaml"

func TestEachAlertFiresWhenItShould(t *testing.T) {
	rules, rulesErr := os.ReadFile("alerts.yaml")
	cases, casesErr := os.ReadFile(alertCases)
	if err := errors.Join(rulesErr, casesErr); err != nil {
		t.Fatal(err)
	}
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllSubmatch(rules, -1) {
		if !bytes.Contains(cases, []byte("alertname: "+string(alert[1])+"\n")) {
			t.Errorf("%s has no case in which %s fires", alertCases, alert[1])
		}
	}
	promtool, err := exec.LookPath(filepath.Join(testpeer.Dir(), "promtool"))
	if err != nil {
		testpeer.Missing(t, "promtool")
	}
	if output, err := exec.CommandContext(t.Context(), promtool, "test", "rules", alertCases).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
