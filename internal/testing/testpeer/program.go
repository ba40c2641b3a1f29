package testpeer

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// The images that scripts/containers.sh builds.
const (
	FerryImage  = "ferry-test"
	debianImage = "ferry-test-peers"
)

const nobody = 65534

// Nobody is the user and group of a Program that must not be root.
var Nobody = fmt.Sprintf("%d:%d", nobody, nobody)

// Images is a set of images to run programs in, or Processes.
type Images string

// The values of FERRY_TEST_IMAGES.
const (
	Processes Images = ""
	// Debian is one image with every peer, at the paths that they have on the host.
	Debian Images = "debian"
	// Official has each peer's image from its makers.
	Official Images = "official"
)

// RunsIn says how this run starts programs.
func RunsIn() Images { return Images(os.Getenv("FERRY_TEST_IMAGES")) }

func engine() string { return cmp.Or(os.Getenv("FERRY_TEST_ENGINE"), "podman") }

// Program is a peer, one of its tools, or Ferry. In a container it has the host's
// network and the host's folder for temporary files, so tests treat both ways alike.
type Program struct {
	// Image is the official one, or FerryImage.
	Image     string
	Path, Dir string
	// Env is all that it gets, besides a PATH.
	Args, Env []string
	// NotRoot runs it as Nobody, if the test is root.
	NotRoot bool
	// OwnUser is for an image that runs only as the user it names.
	OwnUser bool
	// OnHost keeps it a process where other programs run in containers.
	OnHost bool
	// StopWith replaces SIGTERM.
	StopWith syscall.Signal
	// KillWith replaces SIGKILL for a process whose children would outlive that.
	KillWith syscall.Signal

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Start runs the program, until the test binary dies at the latest.
func (p Program) Start() (*Process, error) {
	process := &Process{stopWith: cmp.Or(p.StopWith, syscall.SIGTERM), killWith: syscall.SIGKILL, ended: make(chan struct{})}
	switch images := RunsIn(); {
	case images == Processes, p.OnHost:
		process.killWith = cmp.Or(p.KillWith, syscall.SIGKILL)
		process.cmd = p.asProcess(process.killWith)
	case images == Debian, images == Official:
		process.container = "ferry-test-" + strings.ToLower(rand.Text())
		process.cmd = p.asContainer(process.container)
	default:
		return nil, fmt.Errorf("FERRY_TEST_IMAGES is %q; use %q or %q", RunsIn(), Debian, Official)
	}
	process.cmd.Stdin, process.cmd.Stdout, process.cmd.Stderr = p.Stdin, p.Stdout, p.Stderr
	started := make(chan error)
	go func() {
		defer close(process.ended)
		// Linux sends the parent-death signal when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- process.cmd.Start()
		_ = process.cmd.Wait()
	}()
	return process, <-started
}

// Run waits for the program to succeed, and gives its output.
func (p Program) Run() (string, error) {
	var output strings.Builder
	p.Stdout, p.Stderr = &output, &output
	process, err := p.Start()
	if err != nil {
		return "", err
	}
	if <-process.ended; !process.State().Success() {
		return "", fmt.Errorf("%s: %s\n%s", p.Path, process.State(), &output)
	}
	return output.String(), nil
}

func (p Program) dropsRoot() bool { return p.NotRoot && os.Getuid() == 0 }

func (p Program) asProcess(killWith syscall.Signal) *exec.Cmd {
	cmd := exec.Command(p.Path, p.Args...)
	cmd.SysProcAttr = child(killWith, p.dropsRoot())
	cmd.Dir, cmd.Env = p.Dir, append([]string{"PATH=" + os.Getenv("PATH")}, p.Env...)
	return cmd
}

func (p Program) asContainer(name string) *exec.Cmd {
	// The engine's client passes SIGTERM on. By the label, scripts/containers.sh finds what outlasts that.
	args := []string{
		"run", "--rm", "--pull=never", "--name", name, "--label", "ferry-test-run=" + os.Getenv("FERRY_TEST_RUN"),
		"--network=host", "--log-driver=none", "--security-opt=label=disable",
		"--volume", os.TempDir() + ":" + os.TempDir(), "--workdir", p.Dir, "--entrypoint", p.Path,
	}
	switch {
	case p.dropsRoot():
		args = append(args, "--user", Nobody)
	case !p.OwnUser:
		args = append(args, "--user", strconv.Itoa(os.Getuid())+":"+strconv.Itoa(os.Getgid()))
	}
	if p.NotRoot {
		args = append(args, "--volume=/etc/passwd:/etc/passwd:ro") // initdb looks its user up
	}
	if engine() == "podman" && os.Getuid() != 0 {
		args = append(args, "--userns=keep-id")
	}
	if p.Stdin != nil {
		args = append(args, "--interactive")
	}
	for _, variable := range p.Env {
		args = append(args, "--env", variable)
	}
	if RunsIn() == Debian && p.Image != FerryImage {
		p.Image = debianImage
	}
	cmd := exec.Command(engine(), append(append(args, p.Image), p.Args...)...)
	cmd.SysProcAttr = child(syscall.SIGTERM, false)
	return cmd
}
