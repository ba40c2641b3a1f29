// Package layout_test guards the module's shape: who imports whom, what is
// exported, and that another module can use it.
package layout_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	module = "github.com/ferry/ferry/"
	root   = "../../.."
)

var update = flag.Bool("update", false, "rewrite testdata/exported.txt")

// public lists each package that others may import, with those of ours that it may.
var public = map[string]string{
	"qos":                  "",
	"retry":                "",
	"adapters/message":     "",
	"adapters":             "adapters/message qos internal/base/spelling internal/base/textfile",
	"adapters/adaptertest": anAdapter + " internal/testing/testnet",
	"adapters/rabbitmq":    anAdapter,
	"adapters/nats":        anAdapter,
	"adapters/kafka":       anAdapter + " internal/base/textfile",
	"adapters/stomp":       anAdapter + " internal/wire/stomp",
	"adapters/local":       "adapters broker internal/queues/provider internal/engine/localend",
	"broker":               "adapters/message storage internal/store internal/store/deadletter internal/wire/selector internal/inner internal/base/failure internal/base/effect internal/base/audit",
	"storage":              "internal/store internal/store/sqlite",
	"bridge":               anAdapter + " retry storage internal/store internal/engine/journal internal/store/deadletter internal/wire/selector internal/imported internal/inner internal/base/effect",
	"saf":                  anAdapter + " bridge broker storage internal/store internal/engine/journal internal/store/deadletter internal/imported internal/inner internal/queues/provider internal/base/effect internal/base/nullable",
	"adapters/ferry":       anAdapter + " internal/wire/link",
}

const anAdapter = "adapters adapters/message qos internal/base/spelling"

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	out, err := cmd.Output()
	if exit, ok := err.(*exec.ExitError); ok { //nolint:errorlint // Output does not wrap it
		t.Fatalf("go %s: %v\n%s%s", strings.Join(args, " "), err, out, exit.Stderr)
	} else if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestPublicPackagesImportOnlyWhatLiesBelowThem(t *testing.T) {
	for line := range strings.Lines(goCommand(t, root, "list", "-f", `{{if .GoFiles}}{{.Name}} {{.ImportPath}} {{join .Imports " "}}{{end}}`, "./...")) {
		words := strings.Fields(line)
		path := strings.TrimPrefix(words[1], module)
		if words[0] == "main" || strings.Contains(path, "internal/") || path == "e2e" || path == "bench" {
			continue
		}
		allowed, known := public[path]
		if !known {
			t.Errorf("%s is a new public package; move it under internal/, or list it here", path)
		}
		for _, imported := range words[2:] {
			if ours, ok := strings.CutPrefix(imported, module); ok && !slices.Contains(strings.Fields(allowed), ours) {
				t.Errorf("%s imports %s", path, ours)
			}
		}
	}
}

func TestTheArchitecturePageNamesEveryFolder(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(root, "docs", "architecture.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, layout, _ := strings.Cut(string(page), "## Layout")
	for path := range strings.FieldsSeq(goCommand(t, root, "list", "./...")) {
		folders := strings.Split(strings.TrimPrefix(strings.TrimPrefix(path, module), "internal/"), "/")
		name := folders[0]
		if name == "adapters" || name == "cmd" {
			name = folders[len(folders)-1]
		}
		if !strings.Contains(layout, "`"+name+"`") && !strings.Contains(layout, "/"+name+"`") {
			t.Errorf("docs/architecture.md does not say what %s is for", path)
		}
	}
}

func TestTheBinaryLinksNoTestPeer(t *testing.T) {
	for path := range strings.FieldsSeq(goCommand(t, root, "list", "-deps", "./cmd/ferry")) {
		if path == "testing" || strings.Contains(path, "nats-server") || strings.Contains(path, "franz-go") {
			t.Errorf("the binary links %s", path)
		}
	}
}

func TestExportedNamesAreThoseOnRecord(t *testing.T) {
	load := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(goCommand(t, root, "list", "-export", "-f", "{{.Export}}", path)))
	})
	var names []string
	for path := range public {
		pkg, err := load.Import(module + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range exported(pkg) {
			names = append(names, path+": "+name)
		}
	}
	slices.Sort(names)
	const record = "testdata/exported.txt"
	if *update {
		if err := os.WriteFile(record, []byte(strings.Join(names, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(record)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(string(want)), "\n"), names); diff != "" {
		t.Errorf("every exported name is kept for good; to add one, run this test with -update:\n%s", diff)
	}
}

func exported(pkg *types.Package) (names []string) {
	add := func(owner string, o types.Object) {
		if o.Exported() {
			names = append(names, fmt.Sprintf("%s%s %s", owner, o.Name(), types.TypeString(o.Type(), (*types.Package).Name)))
		}
	}
	for _, name := range pkg.Scope().Names() {
		o := pkg.Scope().Lookup(name)
		add("", o)
		if _, isType := o.(*types.TypeName); !isType || !o.Exported() {
			continue
		}
		withMethods := o.Type()
		if !types.IsInterface(withMethods) {
			withMethods = types.NewPointer(withMethods)
		}
		for method := range types.NewMethodSet(withMethods).Methods() {
			add(name+".", method.Obj())
		}
		if s, ok := o.Type().Underlying().(*types.Struct); ok {
			for field := range s.Fields() {
				add(name+".", field)
			}
		}
	}
	return names
}

func TestAnotherModuleEmbedsFerryWithItsOwnAdapter(t *testing.T) {
	ferry, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	// A workspace lends the example this module's versions and checksums.
	example, workspace := filepath.Join(ferry, "examples", "feed"), t.TempDir()
	goCommand(t, workspace, "work", "init", ferry, example)
	t.Setenv("GOWORK", filepath.Join(workspace, "go.work"))
	goCommand(t, example, "vet", ".")
	if out := goCommand(t, example, "test", "-count=1", "-v", "."); !strings.Contains(out, "--- PASS: TestABridgeGoesOnWhereItStopped") {
		t.Errorf("the example's tests did not run:\n%s", out)
	}
}
