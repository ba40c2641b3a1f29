// Package weblogic turns a WebLogic domain into a ferry.yaml.
//
// Each element remembers whether it was read. Whatever was not ends up in the
// report, by name and never by value, so nothing is dropped in silence and an
// unknown element cannot leak a secret.
package weblogic

import (
	"errors"
	"fmt"

	"github.com/ferry/ferry/adapters"
	"github.com/ferry/ferry/internal/base/textfile"
	"github.com/ferry/ferry/internal/engine"
)

// Result is an imported domain. It holds no secret.
type Result struct {
	YAML string
	// JNDI is a jndi.properties for Qpid JMS, if one was asked for.
	JNDI string
	// Counts are those of what the YAML defines and has not commented out.
	Counts struct{ Queues, Topics, Imported, Bridges int }
	// Report has the harmless findings last, and is otherwise in the order of files and lines.
	Report []Finding
	// Variables are those that the YAML needs.
	Variables []Variable
}

// Variable stands for a part of a login.
type Variable struct{ Name, Meaning string }

// importer is the state of one Import.
type importer struct {
	reader
	report
	adapters map[string]adapters.Adapter
	domain   *element
	modules  []*module
	topology topology
	out      document
	// running are the bridges that are written as started.
	running []engine.Config

	names     namespaces
	variables []Variable
	// jndi has what each of the domain's JNDI names is bound to, with "." for "/".
	jndi map[string]*binding
	// spellings are the keys of jndi as the domain writes them.
	spellings []string
	// hide takes the domain's passwords out of free text.
	hide func(string) string
}

// Import reads a config.xml and the JMS modules that it names. The adapters, by
// URL scheme, judge each bridge. An error has one line for each fault in the files.
func Import(path string, byScheme map[string]adapters.Adapter, withJNDI bool) (Result, error) {
	im := &importer{report: report{findings{}, findings{}}, adapters: byScheme, names: newNamespaces(), jndi: map[string]*binding{}}
	if err := im.readDomain(path); err != nil {
		return Result{}, err
	}
	im.hide = hider(im.roots)
	im.topology = im.readTopology()
	im.addInstance()
	// All names are known before anything refers to one.
	im.bindNames()
	for _, m := range im.modules {
		im.addDestinations(m)
		im.addImported(m)
	}
	im.addBridges()
	var result Result
	if withJNDI {
		result.JNDI = im.lookups()
	}
	for _, root := range im.roots {
		im.sweep(root)
	}
	if faults := im.faults.sorted(im.roots); len(faults) > 0 {
		var all []error
		for _, fault := range faults {
			all = append(all, errors.New(fault.String()))
		}
		return Result{}, errors.Join(all...)
	}
	text, err := im.out.render()
	if err != nil {
		return Result{}, err
	}
	if len(text) > textfile.MaxSize {
		return Result{}, fmt.Errorf("%s: the result is over the %d MiB that a config file may have; import a copy that names fewer modules, and the rest in a second run",
			path, textfile.MaxSize>>20)
	}
	result.YAML, result.Report, result.Variables = text, im.findings.sorted(im.roots), im.variables
	c := &result.Counts
	c.Queues, c.Topics, c.Imported, c.Bridges = defined(im.out.queues), defined(im.out.topics), defined(im.out.saf), defined(im.out.bridges)
	return result, nil
}

func defined(entries []entry) (n int) {
	for _, e := range entries {
		if e.problem == "" {
			n++
		}
	}
	return n
}
