package eip

import (
	"encoding/hex"
	"hash"
	"strings"
	"unicode/utf8"
)

// Path is an absolute, canonical path on the device, with slashes on every system:
// /home/me, /C:/Users or /UNC/server/share.
type Path string

// Join returns the path of an entry below p, given its relative path.
func (p Path) Join(relative string) Path {
	return Path(strings.TrimSuffix(string(p), "/") + "/" + relative)
}

// Below returns p as a path from dir, and whether it is dir or lies in it.
func (p Path) Below(dir Path) (relative string, inside bool) {
	if p == dir {
		return "", true
	}
	return strings.CutPrefix(string(p), string(dir.Join("")))
}

// Holds reports whether other is p or lies in it.
func (p Path) Holds(other Path) bool {
	_, inside := other.Below(p)
	return inside
}

// Valid reports whether p is well formed. A device may refuse more.
func (p Path) Valid() bool { return utf8.ValidString(string(p)) && p.check() == "" }

func (p Path) check() string {
	rest, absolute := strings.CutPrefix(string(p), "/")
	switch {
	case !absolute:
		return "must be an absolute path, starting with /"
	case strings.Contains(rest, "\x00"):
		return "must not hold a NUL"
	case rest == "":
		return ""
	}
	if root, slashed := strings.CutSuffix(rest, "/"); slashed {
		drive := len(root) == 2 && root[1] == ':' && 'a' <= root[0]|0x20 && root[0]|0x20 <= 'z'
		share := strings.HasPrefix(root, "UNC/") && strings.Count(root, "/") == 2
		if !drive && !share {
			return "must not end in /"
		}
		rest = root
	}
	for segment := range strings.SplitSeq(rest, "/") {
		if segment == "" || segment == "." || segment == ".." {
			return "must have no empty, . or .. segment"
		}
	}
	return ""
}

// ID is the opaque name of a device, session, process, output or transfer.
type ID string

func (id ID) check() string {
	if id == "" {
		return "must not be empty"
	}
	return ""
}

// Digest is a SHA-256 sum in lower-case hexadecimal.
type Digest string

func (d Digest) check() string {
	if len(d) != 64 || strings.Trim(string(d), "0123456789abcdef") != "" {
		return "must be 64 lower-case hexadecimal digits"
	}
	return ""
}

// ContentDigest is the digest of transferred bytes.
type ContentDigest struct {
	Algorithm string `eip:"algorithm,is=sha256"`
	Value     Digest `eip:"value"`
}

// SumOf returns what a SHA-256 hash has summed so far.
func SumOf(sha256 hash.Hash) ContentDigest {
	return ContentDigest{Algorithm: "sha256", Value: Digest(hex.EncodeToString(sha256.Sum(nil)))}
}

// ProtocolVersion is a version such as "0.3".
type ProtocolVersion string

func (v ProtocolVersion) check() string {
	const digits = "0123456789"
	major, minor, _ := strings.Cut(string(v), ".")
	leading := major
	if major == "0" {
		leading = minor
	}
	if major == "" || minor == "" || strings.Trim(major+minor, digits) != "" || leading[0] == '0' {
		return "must be a version such as " + Version
	}
	return ""
}

// Abbreviate shortens text that came from a peer, so that it can be quoted in an error of bounded size.
func Abbreviate(text string) string {
	const limit = 200
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2], "") + "…" + strings.ToValidUTF8(text[len(text)-limit/2:], "")
}
