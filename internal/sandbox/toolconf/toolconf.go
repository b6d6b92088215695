// Package toolconf copies the settings of Git and the package managers, less their credentials.
//
// Each filter keeps only the keys that it knows to be harmless, and takes the user, password and query out of
// every URL. Comments go too, since old tokens end up there.
package toolconf

import (
	"path/filepath"
	"slices"
	"strings"
)

// Copier is what filters need to know of the session.
type Copier struct {
	// Home is the user's, for paths that start with ~/.
	Home string
	// Direct is set if the session has the machine's network. Only then do the user's proxies and authorities apply.
	Direct bool
	// Read returns a file that another includes, or nothing if the session may not have it.
	Read func(path string) []byte
	// Show lets the session read a file that the settings in source name, and reports whether it may.
	Show func(source, path string) bool
	// Keep stores a further file in the session's home, and returns its path, which starts with ~/.
	Keep func(content []byte) string
}

// Filter returns what a session gets of the file at path. It fails if the file is malformed.
type Filter func(c *Copier, path string, content []byte) ([]byte, error)

// keys is an allow-list. Each field holds names in lower case, between spaces.
type keys struct {
	plain string
	// proxies and authorities, which are files of certificates, need the machine's network.
	proxies, authorities string
}

// Among reports whether name is one of the words in names.
func Among(names, name string) bool {
	// Most names are not even a part of the text, and a folder on PATH can have thousands.
	return strings.Contains(names, name) && slices.Contains(strings.Fields(names), name)
}

// value returns what the session gets of one setting.
func (c *Copier) value(allowed keys, source, key, value string) (string, bool) {
	switch {
	case Among(allowed.plain, key):
		return cleanRegistries(value), true
	case Among(allowed.proxies, key):
		return CleanProxy(value), c.Direct
	case Among(allowed.authorities, key) && c.Direct:
		return c.file(source, value)
	}
	return "", false
}

// file returns the absolute path of a file that a setting names, since ~ is another folder in the session.
func (c *Copier) file(source, path string) (string, bool) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = filepath.Join(c.Home, rest)
	}
	return path, filepath.IsAbs(path) && c.Show(source, path)
}
