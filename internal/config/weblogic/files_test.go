package weblogic

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/ferry/ferry/internal/app/instance"
)

func TestEveryEncodingGivesTheSameResult(t *testing.T) {
	const domain = "\n<domain>\n<notes>5° §\nnext</notes>\n<unknown>1</unknown></domain>\n"
	path := filepath.Join(t.TempDir(), "config.xml")
	want := mustImport(t, write(t, path, domain))
	if !strings.Contains(want.YAML, "5° §\n# next\n") || !strings.Contains(reportOf(want), "config.xml:5: unknown: ") {
		t.Fatalf("%s%s", want.YAML, reportOf(want))
	}
	for _, c := range []struct {
		declared string
		saved    encoding.Encoding
	}{
		{"UTF-8", unicode.UTF8BOM}, {"ISO-8859-1", charmap.ISO8859_1}, {"Cp1252", charmap.Windows1252}, {"Shift_JIS", japanese.ShiftJIS},
		{"UTF-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM)}, {"UTF-8", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		{"ISO-8859-1", unicode.UTF8BOM},
	} {
		saved, err := c.saved.NewEncoder().String(`<?xml version="1.0" encoding="` + c.declared + `"?>` + strings.ReplaceAll(domain, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		if got := mustImport(t, write(t, path, saved)); got.YAML != want.YAML || reportOf(got) != reportOf(want) {
			t.Errorf("declared %s and saved as %s:\n%s%s", c.declared, c.saved, got.YAML, reportOf(got))
		}
	}
}

const namesModule = "<jms-system-resource><name>m</name><descriptor-file-name>m.xml</descriptor-file-name></jms-system-resource>"

func TestBadInputIsRefusedWithFileAndLine(t *testing.T) {
	in := func(body string) string { return "<domain>\n" + body + "</domain>" }
	nested := func(depth int) string { return in(strings.Repeat("<a>", depth-1) + strings.Repeat("</a>", depth-1)) }
	t.Chdir(t.TempDir())
	mustImport(t, write(t, "config.xml", nested(maxDepth)))
	mustImport(t, write(t, "config.xml", in("<a>"+strings.Repeat("x", maxValueBytes)+"</a>")))
	for _, c := range []struct{ domain, module, want string }{
		{"", "", "config.xml:1: there is no XML element"},
		{`<Domain Name="old"/>`, "", "config.xml:1: <Domain> is the format of WebLogic 8.1"},
		{"<weblogic-jms/>", "", "config.xml:1: this is a JMS module"},
		{"<domain/>\n<domain/>", "", "config.xml:2: a second root"},
		{"<domain>\n<server>\n", "", "config.xml:3: the file ends inside the element that begins on line 2"},
		{`<?xml version="1.0" encoding="runes"?><domain/>`, "", `config.xml:1: the encoding "runes" is unknown`},
		{in("<name>\xe4</name>"), "", "config.xml:2: the text is not UTF-8"},
		{in("<password>a&SECRET;</password>"), "", `config.xml:2: a "&" begins`},
		{in("<password>a<SECRET>b</password>"), "", "config.xml:2: this end tag does not match"},
		{`<!DOCTYPE domain [<!ENTITY e "x">]>` + in("<name>&e;</name>"), "", "others are not expanded"},
		{`<!DOCTYPE domain [<!ENTITY e SYSTEM "m.xml">]>` + in("<name>&e;</name>"), "SECRET", "others are not expanded"},
		{
			in("<messaging-bridge><name>b</name><batch-size>SECRET</batch-size>\n<started>maybe</started></messaging-bridge>"), "",
			`config.xml:2: messaging-bridge "b": batch-size: is not a whole number of at most 64 bits; write digits only, with no unit` +
				"\nconfig.xml:3: ",
		},
		{in(namesModule), "<weblogic-jms>\n\n<queue name=q/>", "m.xml:3: this is not well-formed"},
		{in(namesModule), "<jdbc-data-source/>", "m.xml:1: the root element is <jdbc-data-source>"},
		{nested(maxDepth + 1), "", "config.xml:2: elements nest more than 64"},
		{in("<a>" + strings.Repeat("x", maxValueBytes+1) + "</a>"), "", "config.xml:2: a value is longer"},
		{in(strings.Repeat("<a/>", maxElements)), "", "config.xml:2: the domain has more than"},
		{in(strings.Repeat(namesModule, maxModules+1)), "", "config.xml:2: there are more than"},
		{strings.Repeat(" ", maxFileBytes+1), "", "config.xml: the file is larger"},
		{in(strings.Repeat(namesModule, 5)), "!<" + strings.Repeat(" ", maxFileBytes-2), "m.xml: with this file the domain is larger"},
		{in(strings.Repeat("<jms-server><notes>"+strings.Repeat("x", maxValueBytes)+"</notes></jms-server>", 16)), "", "config.xml: the result is over"},
	} {
		write(t, "m.xml", c.module)
		_, err := Import(write(t, "config.xml", c.domain), instance.Adapters(nil), true)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.80q gives %v, not %q", c.domain, err, c.want)
		}
	}
}

func TestAModuleIsReadOnlyFromTheDomainsFolder(t *testing.T) {
	dir := t.TempDir()
	outside := write(t, filepath.Join(dir, "outside.xml"), `<weblogic-jms><queue name="stolen"/></weblogic-jms>`)
	folder := filepath.Join(dir, "config")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(outside, filepath.Join(folder, "link.xml")); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"../outside.xml": "is outside", `..\outside.xml`: "is outside", outside: "is outside", "link.xml": "cannot be read", ".": "is not a file", "no.xml": "is missing",
	} {
		result := mustImport(t, write(t, filepath.Join(folder, "config.xml"), "<domain>"+strings.Replace(namesModule, "m.xml", name, 1)+"</domain>"))
		if strings.Contains(result.YAML, "stolen") || !strings.Contains(reportOf(result), want) {
			t.Errorf("%s gives\n%s%s", name, result.YAML, reportOf(result))
		}
	}
}
