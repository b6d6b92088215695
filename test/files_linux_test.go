package test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/test/rig"
)

func TestRootsEditsKeepOwnerAndAttributes(t *testing.T) {
	rig.Need(t, "root", os.Geteuid() == 0)
	t.Parallel()
	d := newDesk(t, rig.Stdio())
	path := d.native("a")
	d.put("a", "")
	assert.NilError(t, os.Chown(path, 4321, 8765))
	assert.NilError(t, os.Chmod(path, 0o640))
	rig.Need(t, "xattr", syscall.Setxattr(path, "user.note", []byte("kept"), 0) == nil)
	for _, linked := range []bool{false, true} {
		if linked {
			assert.NilError(t, os.Link(path, d.native("twin")))
		}
		for method, edit := range d.edits() {
			assert.NilError(t, os.WriteFile(path, []byte("old\n"), 0))
			edit()
			var stat syscall.Stat_t
			assert.NilError(t, syscall.Stat(path, &stat))
			note := make([]byte, 4)
			_, err := syscall.Getxattr(path, "user.note", note)
			assert.NilError(t, err, method)
			assert.DeepEqual(t, []any{stat.Uid, stat.Gid, stat.Mode & 0o7777, stat.Nlink > 1, string(note)}, []any{uint32(4321), uint32(8765), uint32(0o640), linked, "kept"})
		}
	}
}

func TestVirtualFilesArriveWhole(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		want, err := os.ReadFile("/proc/version")
		assert.NilError(t, err)
		got, err := d.ReadFile(t.Context(), "/proc/version")
		assert.NilError(t, err)
		assert.Equal(t, string(got), string(want))
		rig.Must(t, d.Session, eip.FileCopy, eip.FileRelocateParams{Source: "/proc/version", Destination: d.Path("version")})
		assert.Equal(t, d.content("version"), string(want))
	})
}

// Such a file may check the rights of whoever reads it, so it must be read where it is opened.
func TestAKernelFileThatClaimsASizeIsReadAtOpening(t *testing.T) {
	const path = "/sys/class/net/lo/mtu"
	want, err := os.ReadFile(path)
	rig.Need(t, "sysfs", err == nil)
	t.Parallel()
	opened := rig.Must(t, newDesk(t, rig.Stdio()).Session, eip.FileOpenReader, eip.OpenReaderParams{Path: path})
	assert.Equal(t, *opened.Info.SizeBytes, uint64(len(want)))
}

// deskWithMounts runs the daemon in a mount namespace of its own, after a script in its working directory.
func deskWithMounts(t *testing.T, script string) *desk {
	t.Parallel()
	rig.Need(t, "userns", exec.Command("unshare", "-Urm", "true").Run() == nil)
	return deskUnder(t, rig.Stdio(), "unshare", "-Urm", "sh", "-ec", script+`; exec "$@"`, "sh")
}

func TestAFullDiskLosesNothing(t *testing.T) {
	d := deskWithMounts(t, `mkdir small; mount -t tmpfs -o size=256k none small; cd small; echo old > a; echo old > b; ln b twin`)
	for _, params := range []eip.FileWriteTextParams{
		d.writing("small/a", eip.WriteReplace, strings.Repeat("x", 300<<10)),
		d.writing("small/a", eip.WriteAppend, strings.Repeat("x", 300<<10)),
		// There is room to stage this one, but not to rewrite the file in place as well.
		d.writing("small/b", eip.WriteReplace, strings.Repeat("x", 200<<10)),
	} {
		assert.ErrorContains(t, rig.Refused(t, d.Session, eip.FileWriteText, params, eip.QuotaExceeded), "no space")
		content, err := d.ReadFile(t.Context(), params.Path)
		assert.NilError(t, err)
		assert.Equal(t, string(content), "old\n")
	}
	assert.ErrorIs(t, d.WriteFile(t.Context(), d.Path("small/a"), rig.Pattern(1<<20)), eip.ResetLimit)
	d.put("large", strings.Repeat("x", 300<<10))
	assert.ErrorContains(t, rig.Refused(t, d.Session, eip.FileCopy, d.relocating("large", "small/copy", false), eip.QuotaExceeded), "small/copy: ")
	rig.Refused(t, d.Session, eip.FileMove, d.relocating("small/a", "a", false), eip.Unsupported)
	d.put("small/fits", strings.Repeat("x", 200<<10))
}

func TestAMountedFileIsRewrittenInPlace(t *testing.T) {
	d := deskWithMounts(t, `echo old > real; touch a; mount --bind real a`)
	rig.Must(t, d.Session, eip.FileWriteText, d.writing("a", eip.WriteReplace, "new\n"))
	assert.Equal(t, d.content("real"), "new\n")
}

func TestCopyKeepsHoles(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		const size = 12 << 20
		for _, offsets := range [][]int64{{}, {0}, {5 << 20}, {0, 9<<20 + 1, size - 4}} {
			sparse, err := os.Create(d.native("sparse"))
			assert.NilError(t, err)
			for _, offset := range offsets {
				_, err := sparse.WriteAt([]byte("data"), offset)
				assert.NilError(t, err)
			}
			assert.NilError(t, errors.Join(sparse.Truncate(size), sparse.Close()))
			assert.Equal(t, rig.Must(t, d.Session, eip.FileCopy, d.relocating("sparse", "copy", true)).BytesCopied, uint64(size))
			assert.Assert(t, d.content("copy") == d.content("sparse"), offsets)
			var original, copied syscall.Stat_t
			assert.NilError(t, errors.Join(syscall.Stat(d.native("sparse"), &original), syscall.Stat(d.native("copy"), &copied)))
			assert.Assert(t, copied.Blocks <= original.Blocks+64, "%v: %d blocks", offsets, copied.Blocks)
		}
	})
}

func TestRemoveTakesATreeDeeperThanItHasDescriptors(t *testing.T) {
	const depth = 1000
	d := deskWithMounts(t, `ulimit -n 256`)
	name := strings.Repeat("n", 50)
	folder, err := syscall.Open(d.daemon.Dir, syscall.O_CLOEXEC, 0)
	assert.NilError(t, err)
	for range depth {
		assert.NilError(t, syscall.Mkdirat(folder, name, 0o755))
		below, err := syscall.Openat(folder, name, syscall.O_CLOEXEC, 0)
		assert.NilError(t, errors.Join(err, syscall.Close(folder)))
		folder = below
	}
	assert.NilError(t, syscall.Close(folder))
	removed := rig.Must(t, d.Session, eip.FileRemove, eip.FileRemoveParams{Path: d.Path(name), ExpectedKind: eip.KindDirectory, Recursive: true, MaxEntries: depth})
	assert.Assert(t, removed.RemovedEntries == depth && !d.has(name))
}

func TestAKilledDaemonLeavesNoStagedFile(t *testing.T) {
	t.Parallel()
	d := newDesk(t, rig.Stdio())
	d.put("a", "old")
	d.upload("a", eip.WriteReplace, string(rig.Pattern(4<<20)))
	d.daemon.MayFail = true
	assert.NilError(t, d.daemon.Cmd.Process.Kill())
	assert.ErrorContains(t, d.daemon.Close(), "killed")
	entries, err := os.ReadDir(d.daemon.Dir)
	assert.NilError(t, err)
	assert.Assert(t, len(entries) == 1 && d.content("a") == "old", entries)
}

func TestAReplacedFolderNeverPassesForTheSource(t *testing.T) {
	d := deskWithMounts(t, `mkdir -p old/stuck; mount -t tmpfs none old/stuck`)
	d.put("new/kept", "kept")
	failure := rig.Refused(t, d.Session, eip.FileMove, d.relocating("new", "old", true), eip.UnknownOutcome)
	assert.ErrorContains(t, failure, ".eip-stage-")
	rig.Refused(t, d.Session, eip.FileMove, d.relocating("new", "old", true), eip.NotFoundOrDenied)
	assert.Equal(t, d.content("old/kept"), "kept")
}

func TestAPatchNeverLandsOnANameThatLooksAlike(t *testing.T) {
	eachDesk(t, func(t *testing.T, d *desk) {
		d.put("latin/a", "old\n")
		d.put("caf\uFFFD/a", "old\n")
		assert.NilError(t, os.Rename(d.native("latin"), d.native("caf\xe9")))
		assert.NilError(t, os.Symlink("caf\xe9", d.native("folder")))
		assert.NilError(t, os.Symlink("caf\xe9/a", d.native("file")))
		params := eip.FilePatchTextParams{Path: d.Path("file"), Patch: "@@ -1 +1 @@\n-old\n+new\n"}
		rig.Refused(t, d.Session, eip.FilePatchText, params, eip.Unsupported)
		params.Path = d.Path("folder/a")
		rig.Must(t, d.Session, eip.FilePatchText, params)
		assert.Equal(t, d.content("caf\xe9/a")+d.content("caf\uFFFD/a"), "new\nold\n")
	})
}

// aclFor is the kernel's form of an ACL that lets one more user read and write.
func aclFor(user byte) []byte {
	const nobody = "\xff\xff\xff\xff"
	return []byte("\x02\x00\x00\x00" + "\x01\x00\x06\x00" + nobody + "\x02\x00\x06\x00" + string([]byte{user, 0x11, 0, 0}) +
		"\x04\x00\x04\x00" + nobody + "\x10\x00\x06\x00" + nobody + "\x20\x00\x00\x00" + nobody)
}

func TestEditsKeepAnACLThatANamespaceCannotName(t *testing.T) {
	const access = "system.posix_acl_access"
	d := deskWithMounts(t, "true")
	rig.Need(t, "xattr", syscall.Setxattr(d.daemon.Dir, "system.posix_acl_default", aclFor(1), 0) == nil)
	for method, edit := range d.edits() {
		assert.NilError(t, os.WriteFile(d.native("a"), []byte("old\n"), 0o660))
		assert.NilError(t, syscall.Setxattr(d.native("a"), access, aclFor(2), 0))
		edit()
		acl := make([]byte, len(aclFor(2)))
		_, err := syscall.Getxattr(d.native("a"), access, acl)
		assert.NilError(t, err, method)
		assert.DeepEqual(t, acl, aclFor(2))
	}
}

func TestNobodyTakesOverNoFileThatOnlyLooksItsOwn(t *testing.T) {
	rig.Need(t, "root", os.Geteuid() == 0)
	d := deskWithMounts(t, `set -- unshare --map-user=65534 --map-group=65534 "$@"`)
	d.put("a", "old")
	assert.NilError(t, os.Chmod(d.native("a"), 0o666))
	assert.NilError(t, os.Chown(d.native("a"), 4321, 8765))
	d.put("a", "new")
	var stat syscall.Stat_t
	assert.NilError(t, syscall.Stat(d.native("a"), &stat))
	assert.DeepEqual(t, []any{stat.Uid, stat.Gid, d.content("a")}, []any{uint32(4321), uint32(8765), "new"})
}
