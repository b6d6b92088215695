package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
)

// Summary says in one line what a session may touch.
func Summary(boundary eip.Boundary) string {
	files := "There is no sandbox"
	if boundary.Sandbox.Mode == eip.SandboxRestricted {
		paths := map[eip.Access][]string{}
		for _, grant := range boundary.Sandbox.Grants {
			paths[grant.Access] = append(paths[grant.Access], string(grant.Path))
		}
		files = "The sandbox can change none of the user's files"
		if writable := paths[eip.ReadWrite]; writable != nil {
			files = "The sandbox can change only " + strings.Join(writable, ", ")
		}
		if readable := paths[eip.ReadOnly]; readable != nil {
			files += ", and can read " + strings.Join(readable, ", ")
		}
	}
	return files + map[eip.EgressMode]string{
		eip.EgressInherit:    ". The network is open.",
		eip.EgressDeny:       ". There is no network.",
		eip.EgressControlled: ". The network reaches only the hosts that the user has allowed.",
	}[boundary.Egress]
}

func (s *server) instructions() string {
	descriptor := &s.Session.Descriptor
	return fmt.Sprintf("These tools run commands and edit files in %s, where relative paths start. %s "+
		"No tool can widen this; if you need more, tell the user what was refused.", descriptor.WorkingDirectory, Summary(descriptor.Boundary))
}

// toAllow says how the user would lift a refusal.
func (s *server) toAllow(flag string) string {
	if s.Remote {
		return "To allow it, the device's owner would start its daemon with " + flag + "."
	}
	return "To allow it, the user would add " + flag + " to this MCP server's command."
}

func (s *server) sandboxed() bool {
	return s.Session.Descriptor.Boundary.Sandbox.Mode == eip.SandboxRestricted
}

// grantOf returns the deepest grant around a path. It is empty if there is none.
func (s *server) grantOf(path eip.Path) (deepest eip.Grant) {
	// Grants are sorted, so a deeper one comes later.
	for _, grant := range s.Session.Descriptor.Boundary.Sandbox.Grants {
		if grant.Path.Holds(path) {
			deepest = grant
		}
	}
	return deepest
}

// access is what the user has allowed at a path, or "" if nothing.
func (s *server) access(path eip.Path) eip.Access {
	if !s.sandboxed() {
		return eip.ReadWrite
	}
	return s.grantOf(path).Access
}

func isRefusal(err error) bool {
	return errors.Is(err, eip.Denied) || errors.Is(err, eip.NotFoundOrDenied)
}

// readFailure adds the likely cause to a failure to read a path.
func (s *server) readFailure(err error, path eip.Path) error {
	switch {
	case isRefusal(err) && s.access(path) == "":
		return withAdvice(err, s.mayBeHidden(path))
	case errors.Is(err, eip.NotFoundOrDenied):
		return withAdvice(err, "Use glob to find the right path.")
	}
	return err
}

func (s *server) mayBeHidden(path eip.Path) string {
	return "That path is outside the sandbox's grants, so what is there may be hidden. " + s.toAllow("--read "+config.ShellWord(string(path)))
}

// writeFailure does the same for a change to a file.
func (s *server) writeFailure(err error, path eip.Path) error {
	switch {
	case isRefusal(err) && s.access(path) != eip.ReadWrite:
		wanted := cmp.Or(s.grantOf(path).Path, parent(path))
		return withAdvice(err, "The sandbox cannot change that path. "+s.toAllow("--write "+config.ShellWord(string(wanted))))
	case dataOf(err).Detail == "is_guarded":
		return withAdvice(err, "The sandbox protects that path. Ask the user to make the change.")
	case errors.Is(err, eip.Denied) && s.sandboxed() && strings.Contains(err.Error(), readOnlyText):
		return withAdvice(err, "The sandbox protects that path, since programs outside obey what is there. Ask the user to make the change.")
	}
	return s.readFailure(err, path)
}

// scratchNote warns of a write that succeeded outside every grant, as in the sandbox's own /tmp or home.
func (s *server) scratchNote(path eip.Path) string {
	if s.access(path) == eip.ReadWrite {
		return ""
	}
	return "\nThat path is outside the folders that the user granted. Unless it leads into one, the file is the sandbox's own, and the user will not find it there."
}

const readOnlyText = "read-only file system"

// staleInGit returns the first file that Git says it could not update, or "".
func staleInGit(output string) string {
	// Every command's output comes here, and the pattern alone would take a fifth of a short command's time.
	if !strings.Contains(output, "Read-only file system") && !strings.Contains(output, "esource busy") {
		return ""
	}
	if match := gitFailure().FindStringSubmatch(output); match != nil {
		return match[1]
	}
	return ""
}

var gitFailure = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:unable to (?:unlink(?: old)?|create file|create symlink)|cannot create directory at) '?([^'\n]{1,200})'?: (?:Read-only file system|(?:Device or r|R)esource busy)`)
})

// readOnlyAround returns the read-only grant that holds a path of the working directory, or else that path.
func (s *server) readOnlyAround(written string) string {
	if grant := s.grantOf(s.Session.Resolve(written)); grant.Access == eip.ReadOnly {
		return string(grant.Path)
	}
	return written
}

// commandAdvice names the boundary's part in what went wrong with a command. What the kernel refuses is
// reported to the command alone, so its output is the only evidence.
func (s *server) commandAdvice(output string, status eip.ProcessStatus) (advice []string) {
	if flags := s.Remedies(); flags != nil {
		const most = 5
		advice = append(advice, "Some network access was refused. "+s.toAllow(strings.Join(flags[:min(len(flags), most)], " ")))
	}
	// Git exits with 0 from a checkout that has left such a file as it was.
	if stale := staleInGit(output); stale != "" && s.sandboxed() {
		return append(advice, "The sandbox kept Git from updating "+stale+", and maybe more, so look at git status. "+
			"A commit of such a file would undo the change that Git could not make; ask the user to restore it. "+
			s.toAllow("--write "+config.ShellWord(s.readOnlyAround(stale))))
	}
	if status.ExitCode == nil || *status.ExitCode == 0 {
		return advice
	}
	output = strings.ToLower(output)
	mentions := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(output, sign) })
	}
	if s.sandboxed() && mentions(readOnlyText, "erofs") {
		advice = append(advice, "The sandbox refused a write. "+s.toAllow("--write DIR"))
	}
	if s.sandboxed() && mentions("could not write config file") {
		advice = append(advice, "The sandbox protects Git's configuration, since Git obeys it outside too. For one command, use git -c NAME=VALUE. "+
			s.toAllow("--write .git/config --write .git/hooks"))
	}
	const notFound = 127
	if s.sandboxed() && *status.ExitCode == notFound {
		advice = append(advice, "If that program is installed, the sandbox hides it. "+s.toAllow("--read DIR"))
	}
	egress := s.Session.Descriptor.Boundary.Egress
	if egress != eip.EgressInherit && advice == nil && mentions(
		"network is unreachable", "enetunreach", "could not resolve", "name resolution", "name or service not known",
		"failure resolving", "unable to resolve", "eai_again", "enotfound", "no such host", "dial tcp: lookup", "unknownhost", "dns error",
	) {
		advice = append(advice, "The sandbox keeps commands off the network. "+s.toAllow("--allow-host HOST"))
	}
	return advice
}
