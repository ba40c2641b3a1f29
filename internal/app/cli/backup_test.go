package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/store/sqlite"
	"github.com/ferry/ferry/internal/testing/testpeer/pgpeer"
)

func TestAnInstanceIsMovedIntoADatabaseAndBackedUpThere(t *testing.T) {
	url := strings.Replace(pgpeer.Private(t).URL(t), ":"+pgpeer.Password, "", 1)
	t.Chdir(t.TempDir())
	for name, password := range map[string]string{"good.yaml": pgpeer.Password, "bad.yaml": "not-" + pgpeer.Password} {
		if err := os.WriteFile(name, fmt.Appendf(nil, "name: a\nstore: {url: %q, password: %q}\n", url, password), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s, err := sqlite.OpenDB("data", sqlite.Options{Name: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, step := range []struct {
		command string
		status  int
		says    string
	}{
		{"backup single --data data", 0, "saved single"},
		{"backup none -c good.yaml", 1, "no store in the database"},
		{"restore single -c bad.yaml", 1, "refused the login"},
		{"restore single -c good.yaml", 0, "keeps the name of the instance, shop"},
		{"backup cluster -c good.yaml", 0, "saved cluster"},
		{"restore cluster -c good.yaml", 1, "add --force"},
		{"restore cluster -c good.yaml --force", 0, "restored cluster to postgres://"},
		{"restore cluster --data other", 1, "backup of a cluster"},
		{"reset-identity -c good.yaml", 2, "only for a data folder"},
	} {
		var output strings.Builder
		status := Main(strings.Fields(step.command), strings.NewReader(""), &output, &output)
		if status != step.status || !strings.Contains(output.String(), step.says) || strings.Contains(output.String(), pgpeer.Password) {
			t.Errorf("ferry %s exits %d:\n%s", step.command, status, &output)
		}
	}
}
