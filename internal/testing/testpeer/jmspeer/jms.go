// Package jmspeer runs Java programs and tests that use Apache Qpid JMS.
package jmspeer

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferry/ferry/internal/testing/testpeer"
)

//go:embed testdata
var sources embed.FS

// Java is a class path.
type Java struct{ classPath string }

// With has the jars that "make peers" has put under this name, and these folders.
func With(t testing.TB, peer string, folders ...string) Java {
	t.Helper()
	testpeer.Need(t, "Java", "javac")
	jars := filepath.Join(testpeer.Dir(), peer)
	if _, err := os.Stat(jars); err != nil {
		testpeer.Missing(t, peer)
	}
	return Java{strings.Join(append(folders, jars+"/*"), ":")}
}

// Compile has the classes in testdata, with Qpid JMS for Jakarta. It takes a few seconds.
func Compile(t testing.TB) Java {
	t.Helper()
	dir := t.TempDir()
	java := With(t, "qpid-2.10.0", filepath.Join(dir, "testdata"))
	files, _ := fs.Glob(sources, "testdata/*.java") // the pattern is good
	err := os.CopyFS(dir, sources)
	if err == nil {
		args := append([]string{"-J-XX:TieredStopAtLevel=1", "-Xlint:all,-path", "-Werror", "-proc:none", "-cp", java.classPath}, files...)
		_, err = testpeer.Program{Path: "javac", Args: args, Dir: dir, OnHost: true}.Run()
	}
	if err != nil {
		t.Fatal(err)
	}
	return java
}

// Program takes options for Java, and then a class with its arguments.
func (j Java) Program(args ...string) testpeer.Program {
	return testpeer.Program{Path: "java", OnHost: true, Args: append([]string{
		"-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true", "-cp", j.classPath,
	}, args...)}
}

// JUnit is the class that runs the tests of other classes.
const JUnit = "org.junit.runner.JUnitCore"

// JORAM gives the classes of that suite of JMS tests.
func JORAM() (classes []string) {
	for _, name := range []string{
		"connection.Connection", "connection.TopicConnection", "message.MessageBody", "message.MessageDefault", "message.MessageType",
		"message.headers.MessageHeader", "message.properties.JMSXProperty", "message.properties.MessagePropertyConversion",
		"message.properties.MessageProperty", "queue.QueueBrowser", "queue.TemporaryQueue", "selector.SelectorSyntax", "selector.Selector",
		"session.QueueSession", "session.Session", "session.TopicSession", "session.UnifiedSession", "topic.TemporaryTopic",
	} {
		classes = append(classes, "org.objectweb.jtests.jms.conform."+name+"Test")
	}
	return classes
}
