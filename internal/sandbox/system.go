package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"a13n-envd/internal/sandbox/toolconf"
	"a13n-envd/internal/textfile"
	"a13n-envd/platform"
)

// systemPaths is what a Linux sandbox has of the machine, read-only, where it exists. It is an allow-list,
// since anything else in /etc may be a service's password. Of the TLS folders it names the public parts.
var systemPaths = []struct{ why, dir, names string }{
	{"the system's programs", "/", "usr bin sbin lib lib32 lib64 libx32"},
	{"the system's programs", "/etc", "alternatives ld.so.cache ld.so.conf ld.so.conf.d ld-musl-* static"},
	{"the system's programs", "/run", "current-system opengl-driver"},
	{"what the system is", "/etc", "os-release debian_version lsb-release redhat-release alpine-release arch-release hostname shells dpkg/origins"},
	{"time and language", "/etc", "localtime timezone locale.alias locale.conf terminfo inputrc fonts"},
	{"names", "/etc", "nsswitch.conf host.conf gai.conf protocols services mime.types magic ssh/ssh_known_hosts"},
	{"public certificates", "/etc", "ca-certificates crypto-policies gnutls/config ssl/certs ssl/cert.pem ssl/ca-bundle.pem ssl/openssl.cnf " +
		"pki/ca-trust pki/java pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf pki/tls/openssl.d"},
	{"public certificates", "/var/lib", "ca-certificates"},
	{"languages and tools", "/etc", "java* jvm* openjdk* m2.conf maven/m2.conf maven/logging maven/toolchains.xml ant.conf ant.d groovy " +
		"python* pypy* perl R php/*/cli php/*/mods-available php.d mono clang ocamlfind.conf ocamlfind.conf.d gitattributes gdb " +
		"vim vimrc emacs nanorc groff manpath.config man_db.conf texmf xml sgml ImageMagick-* papersize"},
	{"languages and tools", "/var/lib", "gems ghc texmf"},
	{"processors and memory", "/sys", "devices/system/cpu devices/system/node kernel/mm/transparent_hugepage"},
}

// systemSettings hold credentials on some machines, so a sandbox gets filtered copies.
var systemSettings = []struct {
	paths  string
	filter toolconf.Filter
}{
	{"/etc/gitconfig /usr/local/etc/gitconfig", toolconf.Git},
	{"/etc/npmrc /usr/etc/npmrc /usr/local/etc/npmrc", toolconf.Npm},
	{"/etc/pip.conf /etc/xdg/pip/pip.conf", toolconf.Pip},
	{"/etc/uv/uv.toml", toolconf.Uv},
	{"/etc/maven/settings.xml", toolconf.Maven},
}

// showSystem adds what the system's programs need. A session without a sandbox has all but /sys and /run already.
func (p *plan) showSystem() {
	etc := names("/etc")
	for _, row := range systemPaths {
		if !p.Restricted && row.dir != "/sys" && row.dir != "/run" {
			continue
		}
		for name := range strings.FieldsSeq(row.names) {
			paths := []string{filepath.Join(row.dir, name)}
			if row.dir == "/etc" {
				paths = matchInEtc(etc, name)
			}
			for _, path := range paths {
				p.showPublic(path, row.why)
			}
		}
	}
	p.showCgroups()
	if p.Restricted {
		p.Links["/etc/mtab"] = "/proc/mounts"
		for _, dir := range matchInEtc(etc, "java*") {
			p.hide(dir+"/management/jmxremote.password", "a credential")
		}
		for _, row := range systemSettings {
			for path := range strings.FieldsSeq(row.paths) {
				p.replaceSettings(path, row.filter)
			}
		}
		p.showNameService()
	}
	if p.Restricted || p.system.Identity().UID != 0 {
		p.copySSHConfig("/etc/ssh/ssh_config", 0)
	}
}

// systemGitCopy is where a session's home has the system's settings for Git, on a system that cannot mount.
const systemGitCopy = ".config/git/system"

// hideSystemSettings is for a system that cannot cover them. Git would stop at a file that it cannot read, so
// GIT_CONFIG_SYSTEM leads it to a filtered copy.
func (p *plan) hideSystemSettings() {
	for _, row := range systemSettings {
		for path := range strings.FieldsSeq(row.paths) {
			t, ok := p.follow(path)
			if !ok || p.grantOf(t.end) != nil {
				continue
			}
			if filepath.Base(path) == "gitconfig" {
				content, _ := p.filtered(path, t, row.filter)
				p.Home.Files[systemGitCopy], p.copiesSystemGit = append(p.Home.Files[systemGitCopy], content...), true
			}
			p.hidden = append(p.hidden, t.end)
			p.note(t.end, AccessHidden, "settings, which may hold credentials")
		}
	}
}

// matchInEtc is filepath.Glob below /etc, given its listing. A pattern's first name can have a star only at its end.
func matchInEtc(etc []string, pattern string) (paths []string) {
	first, _, _ := strings.Cut(pattern, "/")
	prefix, open := strings.CutSuffix(first, "*")
	for _, name := range etc {
		switch {
		case open && strings.HasPrefix(name, prefix):
			paths = append(paths, "/etc/"+name)
		case name == first && strings.Contains(pattern, "*"):
			paths, _ = filepath.Glob("/etc/" + pattern)
		case name == first:
			paths = []string{"/etc/" + pattern}
		}
	}
	return paths
}

// showPublic leaves out what the machine keeps from other accounts, which root could read all the same.
func (p *plan) showPublic(path, why string) {
	if t, ok := p.follow(path); ok && t.info.Mode()&0o004 != 0 {
		p.show(t, why)
	}
}

// showCgroups lets runtimes such as Java's and Go's size themselves to their quota.
func (p *plan) showCgroups() {
	const root, why = "/sys/fs/cgroup", "the limits on processors and memory"
	if platform.Exists(root + "/cgroup.controllers") {
		p.showPublic(root, why)
		return
	}
	for _, controller := range []string{"cpu", "cpuacct", "cpuset", "memory"} {
		p.showPublic(root+"/"+controller, why)
	}
}

// copySSHConfig copies ssh's settings and what they include. In a user namespace the originals seem to be
// nobody's, and ssh refuses to start.
func (p *plan) copySSHConfig(path string, depth int) {
	const maxDepth = 4
	t, ok := p.follow(path)
	if !ok || t.info.Mode()&0o004 == 0 || depth > maxDepth {
		return
	}
	content, err := textfile.Read(t.end, textfile.MaxBytes)
	if err != nil {
		return
	}
	// ssh checks the owner only of included files.
	if p.Restricted || depth > 0 {
		p.replace(t, content, "ssh's settings")
	}
	for line := range strings.Lines(string(content)) {
		line = strings.TrimSpace(line)
		const keyword = "include"
		if len(line) <= len(keyword) || !strings.EqualFold(line[:len(keyword)], keyword) {
			continue
		}
		for pattern := range strings.FieldsSeq(line[len(keyword)+1:]) {
			if pattern = strings.Trim(pattern, `"`); !filepath.IsAbs(pattern) {
				pattern = "/etc/ssh/" + pattern
			}
			included, _ := filepath.Glob(pattern)
			for _, path := range included {
				p.copySSHConfig(path, depth+1)
			}
		}
	}
}

// showNameService adds the files that say where names are looked up.
func (p *plan) showNameService() {
	if p.mirrors != nil {
		p.mirrors.refresh()
	}
	for _, path := range mirroredPaths {
		if p.grantOf(path) != nil || slices.Contains(p.hidden, path) {
			continue
		}
		p.note(path, AccessCopy, "names")
		if p.mirrors != nil {
			p.Mirrors[path] = p.mirrors.copyOf(path)
		} else {
			p.Files[path], _ = os.ReadFile(path)
		}
	}
}
