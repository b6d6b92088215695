package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"a13n-envd/internal/config"
)

// nameAccount sees to it that /etc/passwd and /etc/group know the session's ids. LDAP and its like are out
// of an isolated session's reach, and Java and ssh take the home from there and not from HOME.
func (p *plan) nameAccount() {
	const passwordField, idField, homeField = 1, 2, 5
	own := p.identity()
	name := cmp.Or(p.getenv("USER"), p.getenv("LOGNAME"))
	if !config.IsWord(name, `_-.@\`) {
		name = "user"
	}
	home := cmp.Or(p.Home.Path, p.home, "/")
	for _, table := range []struct {
		path, missing string
		id            uint32
	}{
		{"/etc/passwd", fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", name, own.UID, own.GID, home), own.UID},
		{"/etc/group", fmt.Sprintf("%s:x:%d:\n", name, own.GID), own.GID},
	} {
		original, _ := os.ReadFile(table.path)
		var content []byte
		found := false
		for line := range strings.Lines(string(original)) {
			fields := strings.Split(strings.TrimSuffix(line, "\n"), ":")
			if len(fields) <= idField {
				continue
			}
			// Old systems keep the password's hash here.
			fields[passwordField] = "x"
			isOwn := fields[idField] == strconv.FormatUint(uint64(table.id), 10)
			if isOwn && p.Restricted && len(fields) > homeField {
				fields[homeField] = home
			}
			found = found || isOwn
			content = append(content, strings.Join(fields, ":")+"\n"...)
		}
		if !found {
			content = append(content, table.missing...)
		}
		if p.Restricted || !found && original != nil {
			p.replace(route{end: table.path}, content, "accounts, with the session's own")
		}
	}
}
