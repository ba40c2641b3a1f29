package rabbitpeer

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/ferry/ferry/internal/testing/testpeer"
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

// path avoids Debian's wrappers on the PATH, which switch user.
func (v Version) path(program string) string {
	switch {
	case testpeer.RunsIn() == testpeer.Official:
		return program
	case program == "epmd":
		return filepath.Join(v.prefix(), "bin", program)
	case program == "erl_call":
		return filepath.Join(v.prefix(), "lib", "erlang", "bin", program)
	case v == V3:
		return filepath.Join(v.prefix(), "lib", "rabbitmq", "bin", program)
	}
	return filepath.Join(v.prefix(), "lib", "rabbitmq", "sbin", program)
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
`, b.Address, b.TLSAddress, b.Certs.CA, b.Certs.Cert, b.Certs.Key) + b.cluster.config()
	return errors.Join(
		os.WriteFile(filepath.Join(b.dir, "rabbitmq.conf"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(b.dir, "plugins"), []byte("[rabbitmq_shovel,rabbitmq_auth_mechanism_ssl].\n"), 0o600))
}

func (b *Broker) node() string { return fmt.Sprintf("r%d@localhost", b.port) }

// program runs on loopback and in the broker's folder, apart from any
// RabbitMQ that the machine has of its own.
func (b *Broker) program(name string, args ...string) testpeer.Program {
	port := func(offset int) string { return strconv.Itoa(b.port + offset) }
	file := func(name string) string { return filepath.Join(b.dir, name) }
	env := []string{
		"HOME=" + b.dir,
		"LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + port(epmdPort),
		// Idle schedulers would otherwise spin, and starve the test.
		"ERL_AFLAGS=+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_NODENAME=" + b.node(),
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
	if testpeer.RunsIn() != testpeer.Official {
		env = append(env, "PATH="+filepath.Join(b.Version.prefix(), "bin")+":/usr/bin:/bin")
	}
	if b.cluster != nil {
		// One scheduler each, or three nodes would crowd a small machine.
		env = append(env, "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1:1")
	}
	return testpeer.Program{
		Image: "rabbitmq:" + string(b.Version), Path: b.Version.path(name), Args: args, Dir: b.dir, Env: env,
		OnHost: b.cluster != nil && testpeer.RunsIn() != testpeer.Official,
	}
}

// launch adds the program's output to the broker's.
func (b *Broker) launch(name string) (*testpeer.Process, error) {
	output, err := os.OpenFile(filepath.Join(b.dir, "output"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	program := b.program(name)
	program.Stdout, program.Stderr = output, output
	return program.Start()
}

func listens(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
