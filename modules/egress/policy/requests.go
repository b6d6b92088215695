package policy

import (
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"a13n-envd/internal/config"
)

// MethodWebSocket stands for the upgrade in a rule. A rule for GET does not allow it, since a WebSocket can write.
const MethodWebSocket = "WEBSOCKET"

// requestRule allows some methods on a path of a host, and on all below that path.
type requestRule struct {
	methods    []string
	host, path string
}

func parseRequestRule(text string) (requestRule, error) {
	words := strings.Fields(text)
	if len(words) != 2 || strings.Contains(words[1], "://") {
		return requestRule{}, errors.New("must be methods, a space, and a host and path with no scheme, as in 'GET,POST example.com/prefix/'")
	}
	methods := strings.Split(strings.ToUpper(words[0]), ",")
	if slices.ContainsFunc(methods, func(method string) bool { return method != "*" && !config.IsWord(method, "-") }) {
		return requestRule{}, errors.New("must begin with methods such as GET,POST, or with * for all")
	}
	if slices.Contains(methods, http.MethodGet) {
		methods = append(methods, http.MethodHead)
	}
	host, path, _ := strings.Cut(words[1], "/")
	host, err := parsePattern(host)
	if err != nil {
		return requestRule{}, err
	}
	if strings.ContainsAny(path, "?#*") || ambiguous(path) {
		return requestRule{}, errors.New("must have a plain path, with no query, wildcard or dot segment; it covers all below that path")
	}
	return requestRule{methods, host, normalPath("/" + path)}, nil
}

// admits compares whole segments, so that /repo does not cover /repo-private.
func (r requestRule) admits(name, method, path string) bool {
	return covers(r.host, name) && (slices.Contains(r.methods, "*") || slices.Contains(r.methods, method)) &&
		(path == r.path || strings.HasPrefix(path, strings.TrimSuffix(r.path, "/")+"/"))
}

// CheckRequest refuses a request that the owner's rules for its host do not allow. The target is as it was written.
func (p *Policy) CheckRequest(to Destination, method, target string, header http.Header) error {
	if !p.owner.limits(to.Name) {
		return nil
	}
	path, query, _ := strings.Cut(target, "?")
	switch {
	case ambiguous(path):
		return Refuse(RequestNotAllowed, "the host could read this path as another one; write it without dot segments or control characters")
	case overrides(query, header):
		return Refuse(RequestNotAllowed, "a header or parameter asks the host to use another method or path")
	}
	path = normalPath(path)
	if slices.ContainsFunc(p.owner.requests, func(r requestRule) bool { return r.admits(to.Name, method, path) }) {
		return nil
	}
	refusal := &Refusal{Reason: RequestNotAllowed, Detail: "the owner's policy allows only other methods or paths of this host"}
	entry := method + " " + to.Name + path
	if _, err := parseRequestRule(entry); err == nil && method == strings.ToUpper(method) {
		refusal.Remedy = "--allow-request " + config.ShellWord(entry)
	}
	return refusal
}

// overrides reports whether a request has one of the means by which frameworks replace its method or path.
func overrides(query string, header http.Header) bool {
	for name := range header {
		if isOverride(name) {
			return true
		}
	}
	for parameter := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		name := unescape(parameter, anyByte)
		// PHP ends a name at a NUL or a bracket, drops the spaces before it, and reads a dot in it as an underscore.
		name = name[:strings.IndexAny(name+"=", "=[\x00")]
		if isOverride(name) || strings.EqualFold(strings.ReplaceAll(strings.TrimLeft(name, " +"), ".", "_"), "_method") {
			return true
		}
	}
	return false
}

// isOverride ignores punctuation: CGI servers do not tell _ from -, Google has $httpMethod and Salesforce _HttpMethod.
func isOverride(name string) bool {
	switch strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) }), "") {
	case "httpmethod", "xhttpmethod", "xhttpmethodoverride", "xmethodoverride", "xoriginalurl", "xrewriteurl":
		return true
	}
	return false
}

// ambiguous reports whether some server could take a path to leave the folder that it begins with. Servers
// differ: they decode twice, split at backslashes, drop what follows a semicolon, trim spaces, or fold Unicode.
func ambiguous(path string) bool {
	const maxDecodings = 4
	for range maxDecodings {
		path = norm.NFKC.String(unescape(path, anyByte))
	}
	if path != unescape(path, anyByte) || !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) ||
		strings.Contains(strings.ToLower(path), "%u") {
		return true
	}
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if end := strings.IndexAny(segment, ";?#"); end >= 0 {
			segment = segment[:end]
		}
		if strings.Contains(segment, ".") && strings.Trim(segment, ". +") == "" {
			return true
		}
	}
	return false
}

// normalPath gives one spelling to those that every server reads alike. An escaped slash stays escaped.
func normalPath(path string) string {
	return unescape(path, func(b byte) bool { return b > '~' || config.IsWord(string(rune(b)), "-._~") })
}

func anyByte(byte) bool { return true }

// unescape decodes the percent escapes of the chosen bytes, and puts the others in upper case. Unlike package
// url, it passes over a stray percent sign, as many servers do.
func unescape(text string, chosen func(byte) bool) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "%")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		switch decoded, _ := hex.DecodeString(after[:min(2, len(after))]); {
		case len(decoded) == 0:
			out.WriteByte('%')
			text = after
		case chosen(decoded[0]):
			out.Write(decoded)
			text = after[2:]
		default:
			out.WriteString("%" + strings.ToUpper(after[:2]))
			text = after[2:]
		}
	}
}
