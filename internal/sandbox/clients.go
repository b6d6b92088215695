package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"a13n-envd/internal/sandbox/toolconf"
	"a13n-envd/internal/textfile"
)

// ClientSettingPaths lists what agents and editors read in the writable grants to learn which servers and
// hooks to start. A session that could change one could choose its own boundary for the next start.
func (s *Settings) ClientSettingPaths() (paths []string) {
	for _, grant := range s.Grants {
		if !grant.Writable || grant.File {
			continue
		}
		for _, name := range []string{".mcp.json", ".claude", ".codex", ".cursor", ".gemini", ".opencode", ".vscode", "opencode.json", "opencode.jsonc"} {
			paths = append(paths, filepath.Join(grant.Path, name))
		}
	}
	return paths
}

// SettingFilesIn lists the JSON and TOML files at the top of a folder, in order.
func SettingFilesIn(dir string) (paths []string) {
	for _, name := range slices.Sorted(slices.Values(names(dir))) {
		if toolconf.Among(".json .jsonc .toml", filepath.Ext(name)) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

// clientSettingSums has a digest for each of those that exist.
func (s *Settings) clientSettingSums() map[string]string {
	sums := map[string]string{}
	for _, path := range s.ClientSettingPaths() {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		sum := sha256.New()
		for _, file := range append(SettingFilesIn(path), path) {
			content, err := textfile.Read(file, textfile.MaxBytes)
			fmt.Fprintf(sum, "%q %v %d %s", file, err, len(content), content)
		}
		sums[path] = string(sum.Sum(nil))
	}
	return sums
}

// NewClientSettings lists those that have appeared or changed since the last session opened.
func (s *Settings) NewClientSettings() (paths []string) {
	p := s.lastPlan.Load()
	if p == nil || !s.Restricted {
		return nil
	}
	for path, sum := range s.clientSettingSums() {
		if sum != p.clientSums[path] {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
