package adapters

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ferry/ferry/internal/base/spelling"
)

// maxURL is far above any real address, and bounds the work of reading one.
const maxURL = 16 << 10

// Endpoint is a queue, topic, stream or subject, and the way to its broker.
type Endpoint struct {
	// Scheme is in lower case, and picks the adapter.
	Scheme string
	// Hosts are the broker's addresses, each "host" or "host:port".
	Hosts []string
	// Path is what follows the hosts, without the slash: a RabbitMQ vhost. In
	// queue:NAME and topic:NAME it is the name.
	Path string
	// Params has names in lower case.
	Params map[string]string
	Login  Login
	TLS    TLS
}

var schemePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*$`)

// ParseEndpoint reads scheme://user:password@hosts/path?name=value. The hosts
// are a list in WebLogic's syntax, such as a,b:7001-7002+7005,c:7001. A "+"
// after the "?" stands for itself. It also reads queue:NAME and topic:NAME.
// Errors quote nothing that could be a secret.
func ParseEndpoint(text string) (Endpoint, error) {
	if len(text) > maxURL {
		return Endpoint{}, fmt.Errorf("the URL is longer than %d bytes", maxURL)
	}
	if scheme, name, _ := strings.Cut(strings.TrimSpace(text), ":"); isLocal(strings.ToLower(scheme)) {
		if name == "" || strings.HasPrefix(name, "//") {
			return Endpoint{}, fmt.Errorf("a %[1]s of this instance is written %[1]s:NAME", strings.ToLower(scheme))
		}
		return Endpoint{Scheme: strings.ToLower(scheme), Path: name, Params: map[string]string{}}, nil
	}
	scheme, rest, found := strings.Cut(strings.TrimSpace(text), "://")
	if !found || !schemePattern.MatchString(scheme) {
		return Endpoint{}, errors.New("not a URL; write it like amqp://host:5672?queue=orders, or queue:orders")
	}
	rest, query, _ := strings.Cut(rest, "?")
	authority, path, _ := strings.Cut(rest, "/")
	// With an "@" this late, what looks like the host may be half a password.
	if strings.Contains(path+query, "@") {
		return Endpoint{}, errors.New(`the URL has an "@" after its host; in a password write "/" as %2F and "?" as %3F, and elsewhere write "@" as %40`)
	}
	e := Endpoint{Scheme: strings.ToLower(scheme), Params: map[string]string{}}
	var err error
	unescape := func(s string) string {
		plain, bad := url.PathUnescape(s)
		if bad != nil {
			err = errors.New(`the URL has a "%" that begins no escape; write it as %25`)
		}
		return plain
	}
	if at := strings.LastIndex(authority, "@"); at >= 0 {
		user, password, _ := strings.Cut(authority[:at], ":")
		e.Login = Login{User: unescape(user), Password: SecretText(unescape(password))}
		authority = authority[at+1:]
	}
	e.Path = unescape(path)
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		name = strings.ToLower(unescape(name))
		if _, repeated := e.Params[name]; repeated {
			return Endpoint{}, fmt.Errorf("the URL gives %q twice; keep one", name)
		}
		e.Params[name] = unescape(value)
	}
	if err != nil {
		return Endpoint{}, err
	}
	if e.Hosts, err = parseHosts(authority); err != nil {
		return Endpoint{}, err
	}
	return e, nil
}

func isLocal(scheme string) bool { return scheme == "queue" || scheme == "topic" }

var placeholders = strings.NewReplacer("%7B", "{", "%7D", "}", "%7C", "|", "%2B", "+")

// String gives the endpoint as a URL, without its login.
func (e Endpoint) String() string {
	if isLocal(e.Scheme) || len(e.Hosts) == 0 && e.Path != "" {
		return e.Scheme + ":" + e.Path
	}
	s := e.Scheme + "://" + strings.Join(e.Hosts, ",")
	if e.Path != "" {
		s += "/" + strings.ReplaceAll(url.PathEscape(e.Path), "@", "%40")
	}
	readable := strings.NewReplacer("+", "%20", "%3E", ">", "%2A", "*", "%23", "#")
	separator := "?"
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		value := readable.Replace(url.QueryEscape(e.Params[name]))
		if strings.Contains(e.Params[name], "{") {
			value = placeholders.Replace(value)
		}
		s += separator + readable.Replace(url.QueryEscape(name)) + "=" + value
		separator = "&"
	}
	return s
}

// Allow reports every parameter that is not among names, with the likely fix.
func (e Endpoint) Allow(names ...string) error {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		if !slices.Contains(names, name) {
			faults = append(faults, fmt.Errorf("unknown parameter %q; %s", name, spelling.Suggest(name, names)))
		}
	}
	return errors.Join(faults...)
}

// Flag reads a parameter that is true or false. A missing one is false.
func (e Endpoint) Flag(name string) (bool, error) {
	value, given := e.Params[name]
	if !given || strings.EqualFold(value, "false") {
		return false, nil
	}
	if strings.EqualFold(value, "true") {
		return true, nil
	}
	return false, fmt.Errorf("%s must be true or false, not %q", name, value)
}
