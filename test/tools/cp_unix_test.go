//go:build unix

package tools

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"io"
	iofs "io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/fs"
	"gotest.tools/v3/icmd"

	"a13n-envd/eip"
	"a13n-envd/test/rig"
)

// snapshot describes all that a copy keeps of a tree.
func snapshot(t *testing.T, root string) map[string]string {
	t.Helper()
	entries := map[string]string{}
	assert.NilError(t, filepath.WalkDir(root, func(path string, entry iofs.DirEntry, err error) error {
		assert.NilError(t, err)
		info, err := entry.Info()
		assert.NilError(t, err)
		target, _ := os.Readlink(path)
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		entries[strings.TrimPrefix(path, root)] = fmt.Sprintf("%v %d %q %x", info.Mode(), info.ModTime().UnixNano(), target, crc32.ChecksumIEEE(content))
		return err
	}))
	return entries
}

// project has one of everything, and many small files.
func project(t *testing.T, smallFiles int) string {
	old := time.Date(2001, 2, 3, 4, 5, 6, 7000, time.UTC)
	dir := fs.NewDir(t, "project", fs.WithMode(0o775),
		fs.WithFile("shared", "for all", fs.WithMode(0o666), fs.WithTimestamps(old, old)),
		fs.WithFile("object", "read-only", fs.WithMode(0o444)),
		fs.WithDir("empty", fs.WithMode(0o750), fs.WithTimestamps(old, old)),
		fs.WithDir("bin", fs.WithFile("tool", string(rig.Pattern(3<<20)), fs.WithMode(0o555))),
		fs.WithDir("sealed", fs.WithDir("inner", fs.WithFile("a", "a"))))
	for name, target := range map[string]string{"relative": "bin/tool", "folder": "bin", "absolute": "/usr/bin/env", "dangling": "../nowhere"} {
		assert.NilError(t, os.Symlink(target, dir.Join(name)))
	}
	for i := range smallFiles {
		path := dir.Join("src", fmt.Sprint(i/10), fmt.Sprint(i))
		assert.NilError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		assert.NilError(t, os.WriteFile(path, rig.Pattern(i), 0o644))
	}
	return dir.Path()
}

// reopen lets an ordinary account remove read-only folders.
func reopen(t *testing.T, folders ...string) {
	for _, folder := range folders {
		assert.Check(t, os.Chmod(folder, 0o755))
	}
}

// bothWays runs a test as an upload and as a download. Cp copies into a folder, and checks nothing.
func bothWays(t *testing.T, d *device, test func(cp func(source string, flags ...string) *icmd.Result, destination string)) {
	for _, side := range []struct{ from, to string }{{"", ":"}, {":", ""}} {
		destination := filepath.Join(t.TempDir(), "copy")
		assert.NilError(t, os.Mkdir(destination, 0o775))
		assert.NilError(t, os.Chmod(destination, 0o775))
		test(func(source string, flags ...string) *icmd.Result {
			return d.run("cp", append(flags, side.from+source+"/.", side.to+destination)...)
		}, destination)
	}
}

func TestCpKeepsLinksTimesAndModesAndSendsOnlyWhatDiffers(t *testing.T) {
	bothWays(t, newDevice(t), func(cp func(string, ...string) *icmd.Result, copied string) {
		source := project(t, 30)
		setSealed := func(root string, mode os.FileMode) {
			assert.NilError(t, os.Chmod(root+"/sealed", mode))
			assert.NilError(t, os.Chmod(root+"/sealed/inner", mode))
		}
		setSealed(source, 0o555)
		defer setSealed(source, 0o755)
		defer setSealed(copied, 0o755)
		cp(source, "-r").Assert(t, icmd.Expected{Err: "copied 38 of 38 files"})
		assert.DeepEqual(t, snapshot(t, copied), snapshot(t, source))
		cp(source).Assert(t, icmd.Expected{Err: "copied 0 of 0 files"})
		cp(source, "--ignore-times").Assert(t, icmd.Expected{Err: "copied 38 of 38 files"})

		setSealed(source, 0o755)
		assert.NilError(t, os.WriteFile(source+"/sealed/inner/new", nil, 0o600))
		setSealed(source, 0o555)
		assert.NilError(t, os.WriteFile(source+"/shared", []byte("the 2nd"), 0))
		assert.NilError(t, os.Chtimes(source+"/object", time.Time{}, time.Unix(1, 0)))
		assert.NilError(t, os.Chmod(source+"/src/0/1", 0o755))
		assert.NilError(t, os.Remove(source+"/folder"))
		assert.NilError(t, os.Symlink("src", source+"/folder"))
		before := snapshot(t, copied)
		planned := cp(source, "--dry-run").Assert(t, icmd.Success).Stdout()
		assert.Equal(t, strings.NewReplacer(":"+copied, "", copied, "").Replace(planned), "/folder\n/object\n/sealed/inner/new\n/shared\n/src/0/1\n")
		assert.DeepEqual(t, snapshot(t, copied), before)
		cp(source).Assert(t, icmd.Expected{Err: "copied 5 of 5 files"})
		assert.DeepEqual(t, snapshot(t, copied), snapshot(t, source))
	})
}

func TestCpNeverWidensTheModeOfAFileThatItSendsAgain(t *testing.T) {
	bothWays(t, newDevice(t), func(cp func(string, ...string) *icmd.Result, copied string) {
		source := fs.NewDir(t, "source", fs.WithMode(0o775), fs.WithFile("script", "", fs.WithMode(0o644)))
		for _, mode := range []os.FileMode{0o744, 0o654, 0o645, 0o610} {
			fs.Apply(t, source, fs.WithFile(mode.String(), "", fs.WithMode(mode)))
		}
		cp(source.Path()).Assert(t, icmd.Success)
		assert.NilError(t, os.Chmod(source.Join("script"), 0o744))
		cp(source.Path(), "--ignore-times").Assert(t, icmd.Expected{Err: "copied 5 of 5 files"})
		assert.DeepEqual(t, snapshot(t, copied), snapshot(t, source.Path()))
	})
}

func TestCpLeavesTheOtherNamesOfAFileAlone(t *testing.T) {
	bothWays(t, newDevice(t), func(cp func(string, ...string) *icmd.Result, copied string) {
		for _, mode := range []os.FileMode{0o640, 0o444} {
			for _, size := range []int{10, 3 << 20} {
				name := fmt.Sprint(mode, size)
				version := func(content string) string {
					return fs.NewDir(t, "source", fs.WithFile(name, content, fs.WithMode(mode))).Path()
				}
				cp(version("old")).Assert(t, icmd.Success)
				backup := fs.NewDir(t, "backup")
				assert.NilError(t, os.Link(copied+"/"+name, backup.Join("file")))
				source := version(string(rig.Pattern(size)))
				cp(source).Assert(t, icmd.Success)
				assert.Equal(t, snapshot(t, copied)["/"+name], snapshot(t, source)["/"+name])
				assert.Assert(t, fs.Equal(backup.Path(), fs.Expected(t, fs.WithFile("file", "old", fs.WithMode(mode)))))
			}
		}
	})
}

func TestCpFollowsAFolderThatIsNoLongerReadOnly(t *testing.T) {
	bothWays(t, newDevice(t), func(cp func(string, ...string) *icmd.Result, copied string) {
		source := fs.NewDir(t, "source", fs.WithMode(0o775), fs.WithDir("closed", fs.WithDir("a", fs.WithDir("b", fs.WithFile("file", "")), fs.WithDir("empty"))))
		chmod := func(mode os.FileMode, folders ...string) {
			for _, folder := range folders {
				assert.NilError(t, os.Chmod(source.Join(folder), mode))
			}
		}
		chmod(0o555, "closed", "closed/a", "closed/a/b", "closed/a/empty")
		defer reopen(t, source.Join("closed"), copied+"/closed")
		cp(source.Path()).Assert(t, icmd.Success)

		chmod(0o755, "closed/a", "closed/a/b", "closed/a/empty")
		assert.NilError(t, os.WriteFile(source.Join("closed/a/b/file"), []byte("changed"), 0))
		assert.NilError(t, os.Chmod(copied+"/closed/a/empty", 0o055))
		cp(source.Path()).Assert(t, icmd.Expected{Err: "copied 1 of 1 files"})
		assert.DeepEqual(t, snapshot(t, copied), snapshot(t, source.Path()))
	})
}

func TestAnInterruptedCpDiesOfItsSignal(t *testing.T) {
	d := newDevice(t)
	uploading, release := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(uploading) })
	d.behindProxy(t, func(body []byte) []byte {
		if bytes.Contains(body, []byte(eip.ExtTreeOpenWriter.Name)) {
			announce()
			<-release
		}
		return body
	})
	defer close(release)
	running := icmd.StartCmd(d.tool("cp", project(t, 0), ":copy"))
	assert.NilError(t, running.Error)
	<-uploading
	assert.NilError(t, running.Cmd.Process.Signal(syscall.SIGTERM))
	result := icmd.WaitOnCmd(rig.Timeout, running)
	assert.Equal(t, result.Cmd.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGTERM)
	assert.Equal(t, result.Stderr(), "a13n-envd: interrupted; each file is either copied whole or as it was\n")
}

func TestCpLeavesOutWhatIsExcluded(t *testing.T) {
	bothWays(t, newDevice(t), func(cp func(string, ...string) *icmd.Result, copied string) {
		source := fs.NewDir(t, "source", fs.WithFile("a.log", ""), fs.WithFile("build", ""), fs.WithDir("cache", fs.WithFile("a", "")),
			fs.WithDir("src", fs.WithFile("b.log", ""), fs.WithFile("build", ""), fs.WithFile("cache", "")))
		cp(source.Path(), "--exclude", "[a").Assert(t, failure("not a valid glob"))
		cp(source.Path(), "--exclude", "*.log", "--exclude", "/build", "--exclude", "cache/").Assert(t, icmd.Success)
		assert.Assert(t, fs.Equal(copied, fs.Expected(t, fs.MatchAnyFileMode, fs.WithDir("src", fs.WithFile("build", ""), fs.WithFile("cache", "")))))
	})
}

func TestCpNamesWhatIsInTheWayAndCopiesTheRest(t *testing.T) {
	bothWays(t, newDevice(t), func(cp func(string, ...string) *icmd.Result, copied string) {
		source := fs.NewDir(t, "source", fs.WithFile("a", "new"), fs.WithDir("b", fs.WithFile("inner", "")), fs.WithFile("private", "new"))
		assert.NilError(t, os.Mkdir(copied+"/a", 0o755))
		assert.NilError(t, os.Chmod(copied+"/a", 0o755))
		assert.NilError(t, os.WriteFile(copied+"/b", []byte("mine"), 0o600))
		assert.NilError(t, os.WriteFile(copied+"/private", []byte("older"), 0o600))
		result := cp(source.Path()).Assert(t, failure("2 failed"))
		assert.Assert(t, strings.Contains(result.Stderr(), "a is there already, and is not a file"), result.Stderr())
		assert.Assert(t, fs.Equal(copied, fs.Expected(t, fs.MatchAnyFileMode,
			fs.WithDir("a"), fs.WithFile("b", "mine", fs.WithMode(0o600)), fs.WithFile("private", "new", fs.WithMode(0o600)))))
	})
}

func TestCpFitsSmallLimits(t *testing.T) {
	d := newDevice(t, rig.Limits(rig.Config{
		"max_request_bytes": 16 << 10, "max_response_bytes": 16 << 10, "max_staged_file_objects": 8, "max_staged_file_bytes": 4 << 20, "max_concurrent_file_transfers": 2,
	}))
	bothWays(t, d, func(cp func(string, ...string) *icmd.Result, copied string) {
		source := project(t, 60)
		cp(source).Assert(t, icmd.Success)
		assert.DeepEqual(t, snapshot(t, copied), snapshot(t, source))
	})
}

// Small messages make several pages of the listing, and several batches of finished folders.
func TestCpFinishesManyFoldersAndFindsALateChange(t *testing.T) {
	d := newDevice(t, rig.Limits(rig.Config{"max_request_bytes": 16 << 10, "max_response_bytes": 16 << 10}))
	bothWays(t, d, func(cp func(string, ...string) *icmd.Result, copied string) {
		source := project(t, 600)
		assert.NilError(t, os.Chmod(source+"/src", 0o555))
		defer reopen(t, source+"/src", copied+"/src")
		cp(source).Assert(t, icmd.Success)
		assert.DeepEqual(t, snapshot(t, copied), snapshot(t, source))

		assert.NilError(t, os.WriteFile(source+"/src/9/99", []byte("the last"), 0))
		cp(source).Assert(t, icmd.Expected{Err: "copied 1 of 1 files"})
		assert.DeepEqual(t, snapshot(t, copied), snapshot(t, source))
	})
}

func TestCpIntoItsOwnSourceEnds(t *testing.T) {
	d := newDevice(t)
	source := fs.NewDir(t, "source", fs.WithFile("a", ""), fs.WithDir("z"))
	d.run("cp", source.Path(), ":"+source.Join("z")).Assert(t, icmd.Expected{Err: "copied 1 of 1 files"})
}

func TestTwelveCopiesAtOnceLoseNothing(t *testing.T) {
	d := newDevice(t, rig.Limits(rig.Config{"max_concurrent_file_transfers": 4, "max_device_file_transfers": 4, "max_device_staged_file_objects": 512}))
	source := project(t, 150)
	var running []*icmd.Result
	for i := range 12 {
		// Each destination is written by two copies.
		running = append(running, icmd.StartCmd(d.tool("cp", source+"/.", fmt.Sprint(":copy", i/2))))
	}
	for _, each := range running {
		icmd.WaitOnCmd(rig.Timeout, each).Assert(t, icmd.Success)
	}
	for i := range 6 {
		assert.DeepEqual(t, snapshot(t, filepath.Join(d.Dir, fmt.Sprint("copy", i))), snapshot(t, source))
	}
}

// behindProxy has edit see, and change, the body of each request to the device.
func (d *device) behindProxy(t *testing.T, edit func(body []byte) []byte) {
	behind, err := url.Parse(d.url)
	assert.NilError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(edit(body)))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	d.url = front.URL
}

func TestCpMakesNoRequestForEachFileOrFolder(t *testing.T) {
	d := newDevice(t)
	var requests atomic.Int64
	d.behindProxy(t, func(body []byte) []byte {
		requests.Add(1)
		return body
	})
	source := project(t, 600)
	bothWays(t, d, func(cp func(string, ...string) *icmd.Result, _ string) {
		for _, most := range []int64{30, 10} {
			requests.Store(0)
			cp(source).Assert(t, icmd.Success)
			assert.Assert(t, requests.Load() <= most, "%d requests", requests.Load())
		}
	})
}

func TestCpWritesNothingOfABatchThatWasDamaged(t *testing.T) {
	d := newDevice(t)
	d.behindProxy(t, func(body []byte) []byte { return bytes.ReplaceAll(body, []byte("precious"), []byte("damaged!")) })
	source := fs.NewDir(t, "source", fs.WithFile("a", "precious"))
	d.run("cp", source.Path()+"/.", ":").Assert(t, failure("digest"))
	assert.Assert(t, fs.Equal(d.Dir, fs.Expected(t, fs.MatchAnyFileMode)))
}

func TestCpGivesUpAFileThatIsCutEveryTime(t *testing.T) {
	d := newDevice(t)
	d.behindProxy(t, func(body []byte) []byte {
		if len(body) > 1<<20 {
			panic(http.ErrAbortHandler)
		}
		return body
	})
	source := fs.NewDir(t, "source", fs.WithFile("large", string(rig.Pattern(eip.MaxBatchBytes))), fs.WithFile("small", "kept"))
	d.run("cp", source.Path()+"/.", ":").Assert(t, failure("was cut 10 times"))
	assert.Assert(t, fs.Equal(d.Dir, fs.Expected(t, fs.MatchAnyFileMode, fs.WithFile("small", "kept", fs.MatchAnyFileMode))))
}

func TestCpWorksWithoutTheExtension(t *testing.T) {
	d := newDevice(t)
	d.behindProxy(t, func(body []byte) []byte {
		return bytes.Replace(body, []byte(`"method":"ext.`), []byte(`"method":"off.`), 1)
	})
	bothWays(t, d, func(cp func(string, ...string) *icmd.Result, copied string) {
		source, beside := project(t, 20), t.TempDir()
		assert.NilError(t, os.Symlink(beside, copied+"/sealed"))
		result := cp(source, "--exclude", "shared").Assert(t, failure("5 failed"))
		for _, said := range []string{`dangling": it is a symlink`, "sealed is a symlink", "copied 22 of"} {
			assert.Assert(t, strings.Contains(result.Stderr(), said), result.Stderr())
		}
		assert.Assert(t, fs.Equal(beside, fs.Expected(t, fs.MatchAnyFileMode)))
		assert.Assert(t, fs.Equal(copied+"/bin", fs.Expected(t, fs.MatchAnyFileMode, fs.WithFile("tool", string(rig.Pattern(3<<20)), fs.MatchAnyFileMode))))
		content, err := os.ReadFile(copied + "/src/1/19")
		assert.NilError(t, err)
		assert.DeepEqual(t, content, rig.Pattern(19))
	})
}
