package gitrepo

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/test/rig"
)

func addConfigs(f *testing.F) {
	f.Add("[core]\n\tbare = false ; why\n[remote \"a \\\"b\\\"\"] url = \" x\" y\\\n z\\t\r\n[Branch.Main]\nrebase\n")
	f.Add("[a.b \"c\"]k=v")
	f.Add("[core \"\"]\nfsmonitor=x\n[core.]pager=y")
	f.Add(`before = any section\`)
	f.Add("[url \"a\n[http]\nextraHeader = x\"]\ninsteadOf = b")
	f.Add("[branch]\n\v[core]fsmonitor = x")
	f.Add("[core \"fsmonitor\x00\"]\nbare = program")
	f.Add("[include]\npath = a\x00b")
	f.Add("[core]\nhooksPath=\ra\r#\n")
}

// fullNames lists settings as git config does. Its releases differ in whether they keep a tab within a value.
func fullNames(settings []Setting) (lines []string) {
	for _, s := range settings {
		name := s.Section + "." + s.Subsection + "." + s.Key
		if s.Subsection == "" {
			name = strings.TrimPrefix(s.Name(), ".")
		}
		lines = append(lines, name+"="+strings.NewReplacer("\t", " ", "\r", " ").Replace(s.Value))
	}
	return lines
}

// FuzzConfigAgreesWithGit takes what Git accepts. Git must also read the same from our copy of it.
func FuzzConfigAgreesWithGit(f *testing.F) {
	git := rig.NeedProgram(f, "git")
	addConfigs(f)
	list := func(text string) (settings []Setting, err error) {
		cmd := exec.Command(git, "config", "--file", "-", "--list", "--null", "--no-includes")
		cmd.Stdin = strings.NewReader(text)
		output, err := cmd.Output()
		for entry := range strings.FieldsFuncSeq(string(output), func(r rune) bool { return r == 0 }) {
			name, value, hasValue := strings.Cut(entry, "\n")
			if !hasValue {
				value = "true"
			}
			settings = append(settings, Setting{Key: name, Value: value})
		}
		return settings, err
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := list(text)
		// We take an empty subsection for none, and so judge more settings than Git would use.
		if err != nil || slices.ContainsFunc(want, func(s Setting) bool { return strings.Contains(s.Key, "..") }) {
			return
		}
		ours := ParseConfig([]byte(text))
		for _, s := range ours {
			if strings.Contains(s.Subsection, "\x00") {
				assert.Assert(t, !s.Harmless())
				return
			}
		}
		assert.DeepEqual(t, fullNames(ours), fullNames(want))
		copied, err := list(string(FormatConfig(ours)))
		assert.NilError(t, err)
		assert.DeepEqual(t, fullNames(copied), fullNames(want))
	})
}

// FuzzConfigSurvivesACopy takes anything, since a filter judges what was parsed and Git reads what was written.
func FuzzConfigSurvivesACopy(f *testing.F) {
	addConfigs(f)
	f.Fuzz(func(t *testing.T, text string) {
		settings := ParseConfig([]byte(text))
		assert.DeepEqual(t, ParseConfig(FormatConfig(settings)), settings)
	})
}

// packIndex writes an index in which every second entry is a gitlink, and every third has extended flags.
func packIndex(names []string, hashBytes int, compressed bool) (index []byte, gitlinks []string) {
	version := map[bool]uint32{false: 3, true: 4}[compressed]
	index = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32([]byte("DIRC"), version), uint32(len(names)))
	last := ""
	for i, name := range names {
		entry := make([]byte, 40+hashBytes+2)
		if i%2 == 0 {
			binary.BigEndian.PutUint32(entry[24:], 0o160000)
			gitlinks = append(gitlinks, name)
		}
		if i%3 == 0 {
			entry[40+hashBytes] = 0x40
			entry = append(entry, 0, 0)
		}
		if !compressed {
			entry = append(entry, name...)
			index = append(append(index, entry...), make([]byte, 8-len(entry)%8)...)
			continue
		}
		shared := 0
		for shared < min(len(name), len(last)) && name[shared] == last[shared] {
			shared++
		}
		dropped := len(last) - shared
		offset := []byte{byte(dropped & 0x7f)}
		for dropped >>= 7; dropped > 0; dropped >>= 7 {
			dropped--
			offset = append([]byte{0x80 | byte(dropped&0x7f)}, offset...)
		}
		index, last = append(append(append(append(index, entry...), offset...), name[shared:]...), 0), name
	}
	return index, gitlinks
}

// FuzzIndex checks that each gitlink is found, whatever damage follows it.
func FuzzIndex(f *testing.F) {
	f.Add("a\x00a/b\x00"+strings.Repeat("c", 300)+"\x00d\x00e", []byte("\xff\xff\xff"), true, false)
	f.Add("1234567\x0012345678\x00x", make([]byte, 200), false, true)
	path := filepath.Join(f.TempDir(), "index")
	f.Fuzz(func(t *testing.T, names string, damage []byte, compressed, sha256 bool) {
		hashBytes := map[bool]int{false: 20, true: 32}[sha256]
		index, want := packIndex(strings.Split(names[:min(len(names), maxEntries)], "\x00"), hashBytes, compressed)
		assert.NilError(t, os.WriteFile(path, index, 0o600))
		assert.DeepEqual(t, readGitlinks(path, hashBytes), want)

		// It now claims millions of entries more.
		index[8] = 1
		assert.NilError(t, os.WriteFile(path, append(index, damage...), 0o600))
		assert.DeepEqual(t, readGitlinks(path, hashBytes)[:len(want)], want)
	})
}
