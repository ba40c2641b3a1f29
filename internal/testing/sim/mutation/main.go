// Mutation shows that the simulation can fail. It removes each step of each recipe in turn,
// by building with an overlay, and fails unless the simulation notices every time.
//
// Run it in the module's root.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	only      = flag.String("only", "", "a regular expression for the removals to try; the unchanged source is then not run")
	schedules = flag.String("schedules", "10000", "how many schedules a removal must survive")
)

// removal takes one step out of a file, by replacing text that occurs once in it.
type removal struct{ step, file, text, replacement string }

func (r removal) String() string { return r.file + ": " + r.step }

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := tryAll(); err != nil {
		log.Fatal(err)
	}
}

func tryAll() error {
	wanted, err := regexp.Compile(*only)
	for _, r := range removals {
		_, stale := r.apply()
		err = errors.Join(err, stale)
	}
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "ferry-mutation")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *only == "" {
		if output, err := simulate(); err != nil {
			return fmt.Errorf("the simulation fails with nothing removed:\n%s", output)
		}
	}
	chosen := slices.DeleteFunc(removals, func(r removal) bool { return !wanted.MatchString(r.String()) })
	noticed := 0
	for _, r := range chosen {
		if how, err := try(r, dir); err != nil {
			fmt.Printf("FAIL     %s: %v\n", r, err)
		} else {
			fmt.Printf("noticed  %s: %.110s\n", r, how)
			noticed++
		}
	}
	if fmt.Printf("%d of %d removals were noticed\n", noticed, len(chosen)); noticed == 0 || noticed < len(chosen) {
		return errors.New("strengthen the simulation, or mend the table")
	}
	return nil
}

func (r removal) apply() (changed string, err error) {
	source, err := os.ReadFile(r.file)
	if n := strings.Count(string(source), r.text); err == nil && n != 1 {
		err = fmt.Errorf("%s: its text occurs %d times, not once; bring the table up to date: %s", r, n, r.text)
	}
	return strings.Replace(string(source), r.text, r.replacement, 1), err
}

// verdict finds a broken promise or a panic. A build that fails has neither.
var verdict = regexp.MustCompile(`(?m)^(panic: .*)|^ *(\S.*)\n\s*replay it with: .* (-seed \d+)`)

// try says how the simulation noticed a removal.
func try(r removal, dir string) (how string, err error) {
	changed, err := r.apply()
	file, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
	listing, _ := json.Marshal(map[string]map[string]string{"Replace": {r.file: file}}) // text always encodes
	if err := errors.Join(err, os.WriteFile(file, []byte(changed), 0o600), os.WriteFile(overlay, listing, 0o600)); err != nil {
		return "", err
	}
	output, err := simulate("-overlay", overlay)
	switch found := verdict.FindStringSubmatch(output); {
	case err == nil:
		return "", fmt.Errorf("it survived %s schedules", *schedules)
	case found == nil || strings.Contains(output, "test timed out"):
		return "", fmt.Errorf("there was no verdict:\n%.2000s", output)
	default:
		return strings.TrimSpace(found[1] + found[3] + " " + found[2]), nil
	}
}

func simulate(buildFlags ...string) (string, error) {
	args := slices.Concat([]string{"test", "-vet=off", "-count=1"}, buildFlags, []string{"./internal/testing/sim", "-run", "TestSchedules", "-schedules", *schedules})
	output, err := exec.Command("go", args...).CombinedOutput()
	return string(output), err
}
