package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ferry/ferry/internal/base/textfile"
)

// maxFiles allows a file for each bridge of a large instance.
const maxFiles = 10_000

// include is taken out of each file as it is read, before any table sees it.
var include = key[document]{name: "include", reader: reader[document]{form: form{about: "a list of files or patterns"}}}

// readAll joins a file and all that it includes into one map. A section such as
// bridges may be spread over files, but each of its keys is in only one.
func (l *loader) readAll(path string) *node {
	root := &node{file: path, kind: mapNode}
	sections, entries := map[string]*node{}, map[[2]string]*node{}
	repeats := func(n, first *node) {
		l.report(n, "is also set at %s:%d; keep one, or rename it", first.file, first.line)
	}
	for _, n := range l.readFile(path, root) {
		first := sections[n.name]
		switch {
		case first == nil:
			sections[n.name] = n
			root.children = append(root.children, n)
			for _, entry := range n.children {
				entries[[2]string{n.name, entry.name}] = entry
			}
		case n.kind == mapNode && (first.kind == mapNode || first.kind == emptyNode):
			first.kind = mapNode
			for _, entry := range n.children {
				at := [2]string{n.name, entry.name}
				if entries[at] != nil {
					repeats(entry, entries[at])
					continue
				}
				entries[at] = entry
				first.children = append(first.children, entry)
			}
		case n.kind != emptyNode:
			repeats(n, first)
		}
	}
	return root
}

// readFile gives the top keys of a file, and then of those that it includes.
// from is the place that asks for it.
func (l *loader) readFile(path string, from *node) (keys []*node) {
	identity := realPath(path)
	if open, seen := l.files[identity]; seen || l.overLimit() {
		// A pattern such as *.yaml is bound to match the file that holds it.
		if open && !isPattern(from.text) {
			l.report(from, "%s includes itself by way of this line; remove one include", path)
		}
		return nil
	}
	if len(l.files) == maxFiles {
		l.report(from, "more than %d files are included; narrow the pattern", maxFiles)
		l.incomplete = true
		return nil
	}
	l.files[identity] = true
	defer func() { l.files[identity] = false }()

	var root *node
	if text, err := textfile.Read(path); err != nil {
		l.report(from, "%s", cannotRead(from, err))
	} else if l.spend(from, len(text)) {
		root = l.parse(path, text)
	}
	if root == nil {
		l.incomplete = true
		return nil
	}
	for _, n := range root.children {
		// An "x-" key is a place to define anchors.
		if n.name != include.name && !strings.HasPrefix(n.name, "x-") {
			keys = append(keys, n)
		}
	}
	for _, pattern := range root.child(include.name).items() {
		for _, match := range l.glob(pattern) {
			keys = append(keys, l.readFile(match, pattern)...)
		}
		l.incomplete = l.incomplete || pattern.failed
	}
	return keys
}

func isPattern(s string) bool { return strings.ContainsAny(s, "*?[") }

// glob gives the files that one item of an include names, in order of name.
func (l *loader) glob(n *node) (files []string) {
	pattern, ok := l.scalar(n, "a file or a pattern, such as conf.d/*.yaml", verbatim)
	if !ok || pattern == "" {
		return nil
	}
	if !isPattern(pattern) {
		return []string{beside(n.file, pattern)}
	}
	if strings.Contains(pattern, "**") {
		l.report(n, `"**" is not supported; list each depth, as in [conf.d/*.yaml, conf.d/*/*.yaml]`)
		return nil
	}
	// The name of the config's own folder is no pattern.
	literal := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(n.file)
	matches, err := filepath.Glob(beside(literal, pattern))
	if err != nil {
		l.report(n, `the pattern is malformed; close each "["`)
	}
	for _, match := range matches {
		// Editors and Kubernetes leave hidden files beside the real ones.
		hidden := strings.HasPrefix(filepath.Base(match), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
		if info, err := os.Stat(match); !hidden && (err != nil || !info.IsDir()) {
			files = append(files, match)
		}
	}
	return files
}

// beside resolves a path that is written in file.
func beside(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// realPath is the same for every spelling of a file that exists.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}

// cannotRead names the file only if n looks like a path, since a secret is
// easily written where the name of its file belongs.
func cannotRead(n *node, err error) string {
	failure, ok := errors.AsType[*fs.PathError](err)
	switch {
	case !ok:
		return err.Error() // it exists, so its name is no secret
	case n.path == "":
		return "cannot read the file: " + failure.Err.Error() + "; check its path and permissions"
	}
	name := "the file"
	if pathLike.MatchString(n.text) {
		name = failure.Path
	}
	return "cannot read " + name + ": " + failure.Err.Error() + "; give a file's path, from the folder of " + filepath.Base(n.file)
}
