//go:build linux && !race

package developer

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/test/rig"
)

// ask returns what one of the machine's tools prints.
func ask(t *testing.T, program string, args ...string) string {
	rig.NeedProgram(t, program)
	output, err := exec.Command(program, args...).Output()
	assert.NilError(t, err)
	return strings.TrimSpace(string(output))
}

// install puts one of the machine's toolchains in the user's home, at no cost.
func (u *user) install(source, name string) {
	u.sh("mkdir -p ~/" + name)
	u.mount(fmt.Sprintf("mount --bind -o ro '%s' ~/%s", source, name))
}

// develops builds, tests and commits a project with no flag but --write, and returns what was printed.
func (u *user) develops(path, script string, files map[string]string) string {
	u.t.Helper()
	u.write(files)
	output := u.sh(fmt.Sprintf("PATH=%s:$PATH; inside '%s; git add -A; git commit -q -m built'", path, script))
	u.prints("built by Dev", "git log -1 --format='%s by %an'; git status --porcelain")
	return output
}

func TestGo(t *testing.T) {
	u := newUser(t)
	u.install(ask(t, "go", "env", "GOROOT"), "sdk/go")
	// Unoptimised, the standard library builds in half the time.
	const test = `go test -vet=off -gcflags="all=-N -l" .`
	u.develops("~/sdk/go/bin", "go env GOROOT | grep /sdk/go; "+test, map[string]string{
		"project/go.mod":      "module sum\ngo 1.21",
		"project/sum.go":      "package sum\nfunc Sum(a, b int) int { return a + b }",
		"project/sum_test.go": "package sum\nimport \"testing\"\nfunc TestSum(t *testing.T) { if Sum(1, 2) != 3 { t.Fail() } }",
	})
	assert.Assert(t, cmp.Contains(u.sh("PATH=~/sdk/go/bin:$PATH; inside '"+test+"'; test ! -e ~/.cache/go-build"), "(cached)"))
}

func TestRust(t *testing.T) {
	u := newUser(t)
	u.install(ask(t, "rustup", "show", "home"), ".rustup")
	u.install(filepath.Dir(ask(t, "sh", "-c", "command -v rustup")), ".cargo/bin")
	assert.Assert(t, cmp.Contains(u.develops("~/.cargo/bin", "cargo test --lib", map[string]string{
		"project/.gitignore": "target",
		"project/Cargo.toml": "[package]\nname = \"sum\"\nversion = \"0.1.0\"\nedition = \"2021\"",
		"project/src/lib.rs": "#[test] fn sum() { assert_eq!(1 + 2, 3) }",
	}), "1 passed"))
}

func TestPython(t *testing.T) {
	u := newUser(t)
	root, prefix := ask(t, "pyenv", "root"), ask(t, "pyenv", "prefix")
	for _, part := range []string{"bin", "libexec", "pyenv.d"} {
		u.install(filepath.Join(root, part), ".pyenv/"+part)
	}
	u.install(prefix, ".pyenv/versions/3")
	// The interpreter looks for its library where it was built.
	u.mount("mount -t tmpfs -o mode=755 none /usr/local/lib; mount -t tmpfs -o mode=755 none /var/cache/ldconfig")
	u.mount("cp -a ~/.pyenv/versions/3/lib/libpython* /usr/local/lib || true; /sbin/ldconfig -X -C /usr/local/lib/cache; mount --bind /usr/local/lib/cache /etc/ld.so.cache")
	u.sh("echo 3 > ~/.pyenv/version; ~/.pyenv/bin/pyenv rehash")
	assert.Equal(t, u.develops("~/.pyenv/shims", `python3 -m unittest; python3 -c "import sys; print(sys.prefix)"`, map[string]string{
		"project/test_sum.py": "import unittest\nclass Sum(unittest.TestCase):\n  def test(self): self.assertEqual(1 + 2, 3)",
	}), u.home+"/.pyenv/versions/3")
}

func TestNode(t *testing.T) {
	u := newUser(t)
	node := filepath.Dir(filepath.Dir(ask(t, "node", "-p", "process.execPath")))
	ask(t, "npm", "--version")
	u.install(node, ".nvm/versions/node/v1")
	assert.Equal(t, u.develops("~/.nvm/versions/node/v1/bin", "npm --silent test; npm config get registry", map[string]string{
		".npmrc":               "registry=https://npm.example.com/\nupdate-notifier=false",
		"project/package.json": `{"name": "sum", "scripts": {"test": "node test.js"}}`,
		"project/test.js":      "require('assert').equal(1 + 2, 3); console.log(process.execPath)",
	}), u.home+"/.nvm/versions/node/v1/bin/node\nhttps://npm.example.com/")
}

func TestJava(t *testing.T) {
	u := newUser(t)
	for _, name := range []string{"javac", "mvn"} {
		_, err := os.Stat("/usr/bin/" + name)
		rig.Need(t, name, err == nil)
	}
	assert.Equal(t, u.develops("/usr/bin", "javac Sum.java; java -ea Sum; mvn --quiet --offline validate >&2", map[string]string{
		"project/pom.xml":  "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>sum</artifactId><version>1</version></project>",
		"project/Sum.java": `class Sum { public static void main(String[] a) { assert 1 + 2 == 3; System.out.println(System.getProperty("user.home")); } }`,
	}), "/tmp/home")
}

func TestC(t *testing.T) {
	u := newUser(t)
	ask(t, "cc", "--version")
	assert.Equal(t, u.develops("/usr/bin", "make -s sum; ./sum", map[string]string{
		"project/sum.c": "#include <stdio.h>\nint main() { printf(\"%d\", 1 + 2); }",
	}), "3")
}
