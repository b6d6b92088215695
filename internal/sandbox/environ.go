package sandbox

import (
	"maps"
	"slices"
	"strings"

	"a13n-envd/internal/sandbox/toolconf"
	"a13n-envd/platform"
)

// Environ returns what a session's commands inherit, given what they would outside any boundary.
func (s *Settings) Environ(outside []string, session platform.Session) []string {
	controlled := s.EgressMode == EgressControlled
	filtered := s.filtersEnvironment()

	own := map[string]string{}
	for _, tool := range s.toolchains {
		if tool.variable != "" {
			own[tool.variable] = tool.root
		}
	}
	if account := session.Account; account != nil {
		own["HOME"], own["USER"], own["LOGNAME"], own["SHELL"] = account.Home, account.Name, account.Name, account.Shell
	}
	switch {
	case session.Home != "":
		own["HOME"] = session.Home
	case controlled && session.Account == nil && s.identity().UID == 0:
		// Tools would find root's own credentials there, and use them in place of the sentinels.
		own["HOME"] = session.WorkingDirectory
	}
	// An inherited TMPDIR may name a folder that the session's own temporary ones now cover.
	_, inheritsTemp := lookupEnv(outside, "TMPDIR")
	if session.Temp != "" && (filtered || inheritsTemp) {
		own["TMPDIR"] = session.Temp
	}
	if p := s.lastPlan.Load(); p != nil && p.copiesSystemGit {
		own["GIT_CONFIG_SYSTEM"] = session.Home + "/" + systemGitCopy
	}
	maps.Copy(own, session.Variables)
	for _, entry := range s.Env {
		if name, value, given := strings.Cut(entry, "="); given {
			own[name] = value
		}
	}

	var inside []string
	for _, entry := range outside {
		name, value, _ := strings.Cut(entry, "=")
		_, replaced := own[name]
		switch {
		case replaced:
		case !filtered || slices.Contains(s.Env, name):
			inside = append(inside, entry)
		default:
			if value, passes := s.filterVariable(name, value, session.Home); passes {
				inside = append(inside, name+"="+value)
			}
		}
	}
	for name, value := range own {
		inside = append(inside, name+"="+value)
	}
	// Of two entries with one name, programs see the first.
	slices.SortStableFunc(inside, func(a, b string) int { return strings.Compare(variableName(a), variableName(b)) })
	return inside
}

func (s *Settings) filtersEnvironment() bool { return s.Restricted || s.EgressMode == EgressControlled }

// filterVariable decides what a session with a filtered environment gets of one variable.
func (s *Settings) filterVariable(name, value, home string) (string, bool) {
	direct := s.EgressMode == EgressInherit
	switch {
	case name == "PATH":
		return s.searchPath(value, home), true
	case toolconf.Among("LANG LANGUAGE TZ TERM COLORTERM NO_COLOR HOME USER LOGNAME SHELL", name):
		return value, true
	case strings.HasPrefix(name, "LC_"):
		// Any name with this prefix passes through ssh, so people put other things there.
		return value, toolconf.Among("ALL CTYPE COLLATE MESSAGES MONETARY NUMERIC TIME ADDRESS IDENTIFICATION MEASUREMENT NAME PAPER TELEPHONE", name[len("LC_"):])
	case toolconf.Among("http_proxy https_proxy ftp_proxy all_proxy no_proxy", strings.ToLower(name)):
		return toolconf.CleanProxy(value), direct
	case s.Developer:
		// The plan has shown the files that are safe to show. A tool then says which one it misses.
		copier := toolconf.Copier{Home: s.home, Direct: direct, Show: func(string, string) bool { return true }}
		return copier.Variable(name, value)
	}
	return "", false
}

func variableName(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// getenv returns one of the daemon's own variables.
func (s *Settings) getenv(name string) string {
	value, _ := lookupEnv(s.config.Environ, name)
	return value
}

func lookupEnv(environ []string, name string) (value string, found bool) {
	for _, entry := range environ {
		if own, value, found := strings.Cut(entry, "="); found && own == name {
			return value, true
		}
	}
	return "", false
}
