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
	"regexp"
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

// public lists the packages that other modules may import.
var public = strings.Fields(`qos retry storage bridge broker saf adapters adapters/message adapters/kit adapters/adaptertest
	adapters/rabbitmq adapters/nats adapters/kafka adapters/stomp adapters/amqp10 adapters/ferry adapters/local`)

// mayImport has, for each group of packages, the others that it may import. A group is a folder with
// all below it that is not listed itself. Any may import base and the contract.
var mayImport = map[string]string{
	"base": "", "contract": "", "wire": "", "store": "",
	"queues":          "wire store",
	"engine":          "wire store",
	"engine/localend": "wire store queues engine",
	"saf":             "wire store queues engine",
	"cluster":         "store queues",
	"client":          "queues cluster",
	"config":          "wire store queues engine saf cluster client",
	"control":         "wire store queues engine engine/localend saf cluster config",
	"listen":          "wire store queues engine engine/localend saf cluster client config control",
	"app":             "wire store queues engine engine/localend saf cluster client config control listen adapter",
	"adapter":         "wire",
	"embedding":       "wire store queues engine engine/localend saf",
}

// groupOf gives "" for what is only for tests, or a program.
func groupOf(path string) string {
	inner, isInternal := strings.CutPrefix(path, "internal/")
	top, _, _ := strings.Cut(inner, "/")
	switch {
	case top == "testing", path == "adapters/adaptertest", !isInternal && !slices.Contains(public, path):
		return ""
	case inner == "engine/localend":
		return inner
	case isInternal:
		return top
	case slices.Contains([]string{"qos", "retry", "adapters", "adapters/message", "adapters/kit"}, path):
		return "contract"
	case top == "adapters" && path != "adapters/local":
		return "adapter"
	}
	return "embedding"
}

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

func TestEachGroupImportsOnlyWhatLiesBelowIt(t *testing.T) {
	for line := range strings.Lines(goCommand(t, root, "list", "-f", `{{if .GoFiles}}{{.Name}} {{.ImportPath}} {{join .Imports " "}}{{end}}`, "./...")) {
		words := strings.Fields(line)
		path := strings.TrimPrefix(words[1], module)
		group := groupOf(path)
		allowed, known := mayImport[group]
		switch {
		case group != "" && !known:
			t.Errorf("%s is in no group; move it into one, or list a new group here", path)
		case group == "" && words[0] != "main" && !strings.HasPrefix(path, "internal/") && !slices.Contains(append(public, "e2e", "bench"), path):
			t.Errorf("%s is a new public package; move it under internal/, or list it here", path)
		}
		for _, imported := range words[2:] {
			if ours, is := strings.CutPrefix(imported, module); is && known && !slices.Contains(append(strings.Fields(allowed), group, "base", "contract"), groupOf(ours)) {
				t.Errorf("%s imports %s", path, ours)
			}
		}
	}
}

func TestTheArchitecturePageShowsEveryFolder(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(root, "docs", name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	_, layout, _ := strings.Cut(read("architecture.md"), "## Layout")
	picture := read("images/layout.svg")
	for path := range strings.FieldsSeq(goCommand(t, root, "list", "./...")) {
		inner, isInternal := strings.CutPrefix(strings.TrimPrefix(path, module), "internal/")
		folders := strings.Split(inner, "/")
		if name := folders[min(1, len(folders)-1)]; !strings.Contains(layout, "`"+name+"`") && !strings.Contains(layout, "/"+name+"`") && folders[0] != "bench" {
			t.Errorf("docs/architecture.md does not say what %s is for", path)
		}
		if isInternal && !strings.Contains(picture, ">"+folders[0]+"<") {
			t.Errorf("docs/images/layout.svg lacks %s", folders[0])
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
	for _, path := range public {
		pkg, err := load.Import(module + path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range exported(pkg, goCommand(t, root, "doc", "-all", "./"+path)) {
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

// ferrysOwn are the fields of public types that only Ferry's own packages set or read.
var ferrysOwn = strings.Fields(`Transaction.Terms Delivery.Ticket Limit.Fits Limit.Body Limit.Largest Limit.SetAside Options.Subscriptions
	Status.CarriedMessages Status.CarriedBytes Config.Draining Doubt.Marks Doubt.Pending`)

// exported has an internal type's method only if the public package's documentation names it.
func exported(pkg *types.Package, documentation string) (names []string) {
	words := regexp.MustCompile(`\w+`).FindAllString(documentation, -1)
	add := func(owner string, o types.Object) {
		_, isMethod := o.(*types.Func)
		isInternal := o.Pkg() != nil && strings.Contains(o.Pkg().Path(), "/internal/")
		if o.Exported() && (!isInternal || !slices.Contains(ferrysOwn, owner+o.Name()) && (!isMethod || slices.Contains(words, o.Name()))) {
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
