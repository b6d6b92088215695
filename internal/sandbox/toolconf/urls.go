package toolconf

import (
	"slices"
	"strings"
	"unicode"
)

// CleanURLs takes the user, the password and the query out of each URL in a text. The user of an ssh URL
// stays, since it is needed and is no secret.
func CleanURLs(text string) string {
	parts := strings.Split(text, "://")
	clean, inQuery := []byte(parts[0]), false
	for i := 1; i < len(parts); i++ {
		// A URL within a query is part of that query.
		query, after := cutBefore(parts[i], " \t\n")
		if !inQuery {
			var url string
			url, query = cutBefore(withoutUserInfo(query, strings.HasSuffix(parts[i-1], "ssh")), "?")
			clean = append(append(clean, "://"...), url...)
		}
		// In a list, the next URL's scheme follows the query.
		if separator := strings.LastIndexAny(query, ",|"); separator >= 0 && after == "" && i+1 < len(parts) {
			after = query[separator:]
		}
		clean, inQuery = append(clean, after...), (inQuery || query != "") && after == ""
	}
	return string(clean)
}

func withoutUserInfo(url string, keepUser bool) string {
	at := endOfUserInfo(url)
	if at >= 0 && keepUser {
		user, _, _ := strings.Cut(url[:at], ":")
		return user + url[at:]
	}
	return url[at+1:]
}

// cleanRegistries is CleanURLs for the addresses of registries, some of which take a token in the path.
// The address stays, so that the tool fails there and does not turn to a public registry.
func cleanRegistries(text string) string {
	parts := strings.Split(CleanURLs(text), "://")
	for i := 1; i < len(parts); i++ {
		url, after := cutBefore(parts[i], " \t\n,|")
		names := strings.Split(url, "/")
		// A URL with no host names a file.
		for j := 1; j < len(names) && names[0] != ""; j++ {
			if len(names[j]) >= minTokenBytes && (Among("t token auth key", names[j-1]) || looksRandom(names[j])) {
				names[j] = "TOKEN-LEFT-OUT"
			}
		}
		parts[i] = strings.Join(names, "/") + after
	}
	return strings.Join(parts, "://")
}

const minTokenBytes = 16

// looksRandom reports whether a name has a long word in both cases with a digit inside, as few that people choose have.
func looksRandom(name string) bool {
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return len(word) >= minTokenBytes && word != strings.ToLower(word) && word != strings.ToUpper(word) &&
			strings.ContainsFunc(strings.TrimRightFunc(word, unicode.IsDigit), unicode.IsDigit)
	})
}

// endOfUserInfo returns the index of the @ that follows the user and password, or -1.
func endOfUserInfo(url string) int {
	authority, _ := cutBefore(url, "/?")
	if at := strings.LastIndex(authority, "@"); at >= 0 {
		return at
	}
	// A later @ belongs to the path or the query, unless what seemed a port is the start of a password.
	_, port, _ := strings.Cut(authority[strings.LastIndex(authority, "]")+1:], ":")
	if strings.Trim(port, "0123456789") != "" {
		return strings.LastIndex(url, "@")
	}
	return -1
}

// CleanProxy takes the user and password out of a proxy's address, which need not have a scheme.
func CleanProxy(address string) string {
	at := strings.LastIndex(address, "@")
	if scheme := strings.Index(address, "://"); scheme >= 0 && scheme < at {
		return address[:scheme] + "://" + address[at+1:]
	}
	return address[at+1:]
}

func cutBefore(text, characters string) (before, rest string) {
	if i := strings.IndexAny(text, characters); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}
