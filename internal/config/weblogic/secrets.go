package weblogic

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	hidden = "***"
	// A shorter password would match inside too many words.
	minHidden = 4
)

var (
	secretName = regexp.MustCompile(`(?i)passw|pwd|pass-?phrase|credential|secret|token|-encrypted$`)
	// plainKey is a key that cannot have a value run into it.
	plainKey  = regexp.MustCompile(`^[\w.$/-]{1,80}$`)
	encrypted = regexp.MustCompile(`(?i)\{(?:AES\d*|3DES)\}\S+`)
	// inLogin and assigned have the secret in their second group.
	inLogin  = regexp.MustCompile(`(://[^\s:/@]*:)(\S+)@`)
	assigned = regexp.MustCompile(`(?i)((?:passw(?:or)?d|pwd|passphrase|credentials?|secret|token)\s*[=:]\s*)([^\s&]+)`)
)

// hider gives a function for notes, where people write down passwords. It takes out
// those that the files have elsewhere, and whatever is written like one.
func hider(roots []*element) func(string) string {
	var secrets []string
	var collect func(e *element)
	collect = func(e *element) {
		if secretName.MatchString(e.name) || e.name == "value" && secretName.MatchString(e.parent.peek("key").value()) {
			secrets = append(secrets, e.text)
		} else if strings.Contains(e.text, "://") {
			for _, match := range append(inLogin.FindAllStringSubmatch(e.text, -1), assigned.FindAllStringSubmatch(e.text, -1)...) {
				secrets = append(secrets, match[2])
			}
		}
		for _, child := range e.children {
			collect(child)
		}
	}
	for _, root := range roots {
		collect(root)
	}
	// The longest first, so that one which begins another leaves nothing of it.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minHidden && secret != "true" && secret != "false" {
			pairs = append(pairs, secret, hidden)
		}
	}
	known := strings.NewReplacer(pairs...)
	return func(notes string) string {
		notes = known.Replace(notes)
		notes = encrypted.ReplaceAllString(notes, hidden)
		notes = inLogin.ReplaceAllString(notes, "${1}"+hidden+"@")
		return assigned.ReplaceAllString(notes, "${1}"+hidden)
	}
}

// notes gives an element's notes, without passwords.
func (im *importer) notes(of *element) string {
	e := of.get("notes")
	notes := im.hide(e.value())
	if notes != e.value() {
		im.note(e, "what looks like a password is replaced with %s", hidden)
	}
	return notes
}
