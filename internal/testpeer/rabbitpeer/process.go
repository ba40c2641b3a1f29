package rabbitpeer

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/ferry/ferry/internal/testpeer"
)

// How a broker uses its ten ports.
const (
	amqpPort = iota
	tlsPort
	epmdPort
	nodePort
	stompPort
	firstCtlPort
	lastCtlPort = 9
)

func (v Version) prefix() string {
	if v == V3 {
		return "/usr"
	}
	return filepath.Join(testpeer.Dir(), "rabbitmq-"+string(v))
}

func (v Version) epmd() string { return filepath.Join(v.prefix(), "bin", "epmd") }

// script avoids Debian's wrappers on the PATH, which switch user.
func (v Version) script(name string) string {
	if v == V3 {
		return filepath.Join(v.prefix(), "lib", "rabbitmq", "bin", name)
	}
	return filepath.Join(v.prefix(), "lib", "rabbitmq", "sbin", name)
}

func (b *Broker) writeConfig() error {
	config := fmt.Sprintf(`listeners.tcp.1 = %s
listeners.ssl.1 = %s
ssl_options.cacertfile = %s
ssl_options.certfile = %s
ssl_options.keyfile = %s
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
`, b.Address, b.TLSAddress, b.Certs.CA, b.Certs.Cert, b.Certs.Key)
	return errors.Join(
		os.WriteFile(filepath.Join(b.dir, "rabbitmq.conf"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(b.dir, "plugins"), []byte("[rabbitmq_shovel,rabbitmq_auth_mechanism_ssl].\n"), 0o600))
}

// command runs a program on loopback and in the broker's folder, apart from any
// RabbitMQ that the machine has of its own.
func (b *Broker) command(program string, args ...string) *exec.Cmd {
	port := func(offset int) string { return strconv.Itoa(b.port + offset) }
	file := func(name string) string { return filepath.Join(b.dir, name) }
	cmd := exec.Command(program, args...)
	cmd.Dir = b.dir
	cmd.Env = []string{
		"PATH=" + filepath.Join(b.Version.prefix(), "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + b.dir,
		"LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + port(epmdPort),
		// Idle schedulers would otherwise spin, and starve the test.
		"ERL_AFLAGS=+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_NODENAME=r" + port(amqpPort) + "@localhost",
		"RABBITMQ_DIST_PORT=" + port(nodePort),
		"RABBITMQ_CTL_DIST_PORT_MIN=" + port(firstCtlPort),
		"RABBITMQ_CTL_DIST_PORT_MAX=" + port(lastCtlPort),
		"RABBITMQ_CONF_ENV_FILE=" + file("env.conf"),
		"RABBITMQ_CONFIG_FILE=" + file("rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + file("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + file("plugins"),
		"RABBITMQ_MNESIA_BASE=" + file("data"),
		"RABBITMQ_LOG_BASE=" + file("log"),
		// The start script then becomes the broker, so that one signal ends it.
		"RUNNING_UNDER_SYSTEMD=true",
	}
	return cmd
}

type process struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

// startProcess keeps a thread for as long as the process lives, because Linux
// sends the parent-death signal when the thread that forked ends.
func startProcess(cmd *exec.Cmd, output *os.File) (*process, error) {
	p := &process{cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = output, output
	started := make(chan error)
	go func() {
		defer close(p.ended)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	return p, <-started
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.ended
}

func listens(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
