package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"a13n-envd/internal/config"
	"a13n-envd/internal/sandbox/toolconf"
	"a13n-envd/platform"
)

// showPrograms shows what is on the user's PATH and belongs to no known toolchain.
func (p *plan) showPrograms() {
	var done []string
	for _, dir := range filepath.SplitList(p.getenv("PATH")) {
		t, ok := p.follow(dir)
		// What a session can write must not lead to more. Windows's programs, under WSL, cannot run here.
		if !ok || !t.info.IsDir() || p.sessionsWrite(t.end) || isWindowsDrive(t.end) {
			continue
		}
		// A session of another project may have swapped the folder for a link to anywhere.
		if name := filepath.Base(t.end); name != filepath.Base(dir) && name != "bin" {
			continue
		}
		if !p.visible(t.end) && p.tooPrivate(t.end) {
			p.note(dir, AccessHidden, "on PATH, but it holds more than programs")
			continue
		}
		p.showProgramFolder(t, "on PATH")
		// The system's own folders are large, and their links stay inside the system.
		if !toolconf.Among("/usr/bin /usr/sbin /bin /sbin", t.end) && !slices.Contains(done, t.end) {
			done = append(done, t.end)
			// The folder may have been shown with a toolchain.
			p.hideCredentials(t.end)
			p.showLinkedPrograms(t.end)
		}
	}
	for name := range strings.FieldsSeq(installationVariables) {
		if t, ok := p.follow(p.getenv(name) + "/bin"); ok && p.getenv(name) != "" && !p.tooPrivate(t.end) {
			p.showProgramFolder(t, name)
		}
	}
	for name := range strings.FieldsSeq(alternatives) {
		p.showLinkedProgram("/etc/alternatives/" + name)
	}
}

func isWindowsDrive(path string) bool {
	drive, mounted := strings.CutPrefix(path, "/mnt/")
	return mounted && strings.Index(drive, "/") == 1 && platform.Exists("/proc/sys/fs/binfmt_misc/WSLInterop")
}

// showProgramFolder shows a folder of programs with what they need of their prefix.
func (p *plan) showProgramFolder(t route, why string) {
	known := p.visible(t.end)
	p.show(t, why)
	if known {
		return
	}
	p.hideCredentials(t.end)
	prefix := t.end
	if toolconf.Among("bin sbin", filepath.Base(t.end)) {
		prefix = filepath.Dir(t.end)
	}
	if p.tooPrivate(prefix) {
		return
	}
	if slices.ContainsFunc(strings.Fields(selfContained), func(mark string) bool { return platform.Exists(filepath.Join(prefix, mark)) }) {
		p.showOwn(prefix, why)
		p.hideCredentials(prefix)
	} else if prefix != t.end {
		for part := range strings.FieldsSeq(prefixParts) {
			// A link could lead anywhere.
			beside, ok := p.follow(filepath.Join(prefix, part))
			if ok && platform.Contains(prefix, beside.end) && beside.end != prefix && !p.tooPrivate(beside.end) {
				p.show(beside, why)
			}
		}
	}
	p.filterPrefix(prefix)
}

func (p *plan) hideCredentials(dir string) {
	for _, name := range names(dir) {
		// A program may have such a name too, as gh has.
		path := filepath.Join(dir, name)
		if isCredential(name) && (name[0] == '.' || !isProgram(path)) {
			p.hide(path, "a credential")
		}
		if name != ".git" {
			continue
		}
		// The filter keeps most of a file, so a link must not lead it to another.
		if t, ok := p.follow(filepath.Join(path, "config")); ok && len(t.links) == 0 {
			p.replaceSettings(t.end, toolconf.GitClone)
		}
	}
}

func (p *plan) showLinkedPrograms(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			p.showLinkedProgram(filepath.Join(dir, entry.Name()))
		}
	}
}

// showLinkedProgram shows what a link leads to, as from ~/.local/bin into a folder of pipx or under /opt.
func (p *plan) showLinkedProgram(link string) {
	t, ok := p.follow(link)
	if !ok {
		return
	}
	why := "linked from " + filepath.Dir(link)
	if !p.visible(t.end) {
		dir, _ := p.follow(filepath.Dir(t.end))
		if !isProgram(t.end) || p.tooPrivate(dir.end) && slices.ContainsFunc(strings.Split(dir.end, "/"), isCredential) {
			return
		}
		if !p.tooPrivate(dir.end) && (filepath.Base(dir.end) == "bin" || platform.Contains("/opt", dir.end)) {
			p.showProgramFolder(dir, why)
		}
	}
	p.show(t, why)
}

// isProgram looks at the content too, since on some file systems every file is executable.
func isProgram(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var start [4]byte
	_, _ = file.Read(start[:])
	// A script, ELF, and the two kinds of Mach-O.
	return string(start[:2]) == "#!" || slices.Contains([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, string(start[:]))
}

// CheckProgram refuses a command whose program the machine has, but the last session to open cannot see.
// That session would fail to find it, or silently run another of the same name.
func (s *Settings) CheckProgram(program string) error {
	p := s.lastPlan.Load()
	if p == nil || !s.Restricted || !s.canMount() || s.config.Has("trusted_executable_roots") {
		return nil
	}
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program, _ = config.Absolute(s.config.DefaultWorkingDirectory + "/" + program)
	}
	path, err := exec.LookPath(program)
	if err != nil || within([]string{"/proc", "/dev"}, path) {
		return nil //nolint:nilerr // the start itself says what is wrong
	}
	t, _ := tracer{}.trace(path)
	if within(p.hidden, t.end) {
		return fmt.Errorf("%s exists, but is hidden from the sandbox", path)
	}
	var flags []string
	for link := range t.links {
		if p.Links[link] == "" && !p.visible(link) {
			flags = []string{"--read " + config.ShellWord(path)}
		}
	}
	if dir := filepath.Dir(t.end); !p.visible(t.end) && p.tooPrivate(dir) {
		flags = append(flags, "--read "+config.ShellWord(t.end))
	} else if !p.visible(t.end) {
		flags = append(flags, "--read "+config.ShellWord(dir))
	}
	if flags == nil {
		return nil
	}
	remedy := strings.Join(flags, " ")
	if !s.Developer && !strings.Contains(program, "/") {
		remedy += ", or use the developer's view, which has what is on PATH"
	}
	return fmt.Errorf("%s exists, but the sandbox does not show it; add %s", path, remedy)
}
