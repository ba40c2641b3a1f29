//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testnet"
	"github.com/ferry/ferry/internal/testing/testpeer"
	"github.com/ferry/ferry/internal/testing/testpeer/jmspeer"
)

func TestTheJMSExamplesRun(t *testing.T) {
	t.Parallel()
	java := jmspeer.With(t, "jms-example-1")
	config, err := os.ReadFile("../examples/jms/ferry.yaml")
	must(t, err)
	_, queues, _ := strings.Cut(string(config), "\n") // the first line has its port
	_, url := startAMQP(t, queues)
	for program, want := range map[string]string{"Plain": "received one crate\n", "Spring": "one crate costs 12\n"} {
		if output, err := java.Program("../examples/jms/src/main/java/example/"+program+".java", url).Run(); err != nil || !strings.Contains(output, want) {
			t.Errorf("%s: %v\n%s", program, err, output)
		}
	}
}

func TestAWebLogicApplicationNeedsOnlyAnotherJarAndItsImportedLookups(t *testing.T) {
	t.Parallel()
	office, link, target := startFarSide(t)
	f, address := newFerry(t), testnet.Address(testnet.Ports(t))
	for name, text := range map[string]string{
		"config.xml": `<domain><name>` + f.name + `</name><jms-system-resource><name>m</name><target>s</target><descriptor-file-name>m.xml</descriptor-file-name></jms-system-resource></domain>`,
		"m.xml": `<weblogic-jms><connection-factory name="F"><jndi-name>jms/TillFactory</jndi-name></connection-factory>
			<queue name="Receipts"><jndi-name>jms/receipts</jndi-name></queue>
			<saf-imported-destinations name="Office"><jndi-prefix>office/</jndi-prefix><saf-remote-context>Office</saf-remote-context>
				<saf-queue name="Sales"><remote-jndi-name>events</remote-jndi-name><local-jndi-name>jms/sales</local-jndi-name></saf-queue></saf-imported-destinations>
			<saf-remote-context name="Office"><saf-login-context><loginURL>t3://office.example:7001</loginURL></saf-login-context></saf-remote-context></weblogic-jms>`,
	} {
		must(t, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
	}
	importing := testpeer.Program{Image: testpeer.FerryImage, Path: binary, Dir: f.dir, Args: strings.Fields("import weblogic config.xml --jndi jndi.properties")}
	var config transcript
	importing.Stdout = &config
	process, err := importing.Start()
	must(t, err)
	awaitClosed(t, "the import", process.Ended())
	lookups, err := os.ReadFile(filepath.Join(f.dir, "jndi.properties"))
	must(t, err)

	// Only the addresses change.
	host, _, _ := strings.Cut(target, "?")
	ours := strings.NewReplacer("ferry://office.example:7380", host, "127.0.0.1:5672", address, "listen: {", "listen: {http: '"+f.address+"', ")
	must(t, os.WriteFile(filepath.Join(f.dir, "ferry.yaml"), []byte(ours.Replace(config.String())), 0o600))
	must(t, os.WriteFile(filepath.Join(f.dir, "jndi.properties"), []byte(ours.Replace(string(lookups))), 0o600))
	f.start()
	_, err = jmspeer.With(t, "qpid-1.16.0", f.dir).Program("testdata/Till.java").Run()
	must(t, err)
	applicationAt(t, f.address).expect("jms.receipts", "sold")
	link.Up()
	office.expect("events", "sold")
}
