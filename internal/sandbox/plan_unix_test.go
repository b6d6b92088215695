//go:build unix

package sandbox

import (
	"os"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"

	"a13n-envd/internal/config"
	"a13n-envd/platform"
)

// cannotMount is a machine such as a Mac.
type cannotMount struct{ platform.Machine }

func (cannotMount) Abilities() platform.Abilities { return platform.Abilities{} }

func TestWithoutMountsTheSystemsSettingsAreHiddenAndGitGetsACopy(t *testing.T) {
	root := config.ResolveExisting(fs.NewDir(t, "etc",
		fs.WithFile("gitconfig", "[init]\ndefaultBranch = trunk\n[http]\nextraHeader = MARKED\n"), fs.WithFile("npmrc", "_auth=MARKED")).Path())
	machines := slices.Clone(systemSettings)
	defer copy(systemSettings, machines)
	systemSettings[0].paths, systemSettings[1].paths = root+"/gitconfig", root+"/npmrc"

	s := &Settings{Restricted: true, config: new(config.Config), system: cannotMount{}}
	var boundary platform.Boundary
	assert.NilError(t, s.Complete(&boundary))
	assert.Check(t, slices.Contains(boundary.Hidden, root+"/gitconfig") && slices.Contains(boundary.Hidden, root+"/npmrc"), boundary.Hidden)
	assert.Equal(t, strings.Join(strings.Fields(string(boundary.Layout.Home.Files[systemGitCopy])), " "), `[init] defaultbranch = "trunk"`)
	environ := s.Environ(nil, platform.Session{SessionDirs: platform.SessionDirs{Home: "/home"}})
	assert.Check(t, slices.Contains(environ, "GIT_CONFIG_SYSTEM=/home/"+systemGitCopy), environ)
}

func TestWithoutMountsWhatWouldBeCoveredIsHiddenOrRefused(t *testing.T) {
	root := config.ResolveExisting(fs.NewDir(t, "machine",
		fs.WithDir("maven", fs.WithDir("bin", fs.WithFile("m2.conf", "")), fs.WithDir("conf", fs.WithFile("settings.xml", "<settings/>"))),
		fs.WithSymlink("current", "maven"),
		fs.WithDir("project", fs.WithDir(".git", fs.WithFile("HEAD", "ref: refs/heads/main\n"), fs.WithFile("config", ""),
			fs.WithDir("hooks"), fs.WithDir("objects"), fs.WithDir("refs")))).Path())
	s := &Settings{
		Restricted: true, Developer: true, Grants: []Grant{{Path: root + "/project", Writable: true}},
		config: &config.Config{Environ: []string{"PATH=" + root + "/current/bin"}}, system: cannotMount{},
	}
	var boundary platform.Boundary
	assert.NilError(t, s.Complete(&boundary))
	assert.Check(t, slices.Contains(boundary.Layout.Shown, root+"/maven"))
	assert.Check(t, slices.Contains(boundary.Layout.Named, root+"/current"))
	assert.Check(t, slices.Contains(boundary.Hidden, root+"/maven/conf/settings.xml"))
	gitConfig := root + "/project/.git/config"
	assert.Check(t, slices.Contains(boundary.Layout.Guarded, gitConfig))

	assert.NilError(t, os.WriteFile(gitConfig, []byte("[remote \"origin\"]\nurl = https://me:token@example.com/a\n"), 0o644))
	assert.ErrorContains(t, s.Complete(new(platform.Boundary)), "--read "+gitConfig)
	s.Grants = append(s.Grants, Grant{Path: gitConfig, File: true})
	assert.NilError(t, s.Complete(new(platform.Boundary)))
}
