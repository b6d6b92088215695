package test

import (
	"math"
	"os"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/test/rig"
)

func needDevice(t *testing.T, need, path string) {
	_, err := os.Stat(path)
	rig.Need(t, need, err == nil)
}

// deskUnder runs the daemon as the last arguments of another command.
func deskUnder(t *testing.T, mode rig.Mode, command ...string) *desk {
	daemon := mode.Prepare(t).Under(command...)
	daemon.Cmd.Dir = daemon.Dir
	return &desk{Session: mode.Launch(t, daemon).Session(t), t: t, daemon: daemon}
}

// deskAsRootWithMounts runs a script first, whose mounts and processes end with the daemon.
func deskAsRootWithMounts(t *testing.T, mode rig.Mode, script string) *desk {
	rig.Need(t, "root", os.Geteuid() == 0)
	rig.NeedNamespaces(t)
	return deskUnder(t, mode, rig.NeedProgram(t, "unshare"), "--net", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-ec", "{ "+script+"\n} </dev/null >&2; exec \"$@\"", "sh")
}

// seen reads a file through the daemon, whose mounts the test does not share.
func (d *desk) seen(name string) string {
	d.t.Helper()
	content, err := d.ReadFile(d.t.Context(), d.Path(name))
	assert.NilError(d.t, err)
	return string(content)
}

func (d *desk) listed(dir string) string {
	d.t.Helper()
	var names []string
	for _, e := range rig.Must(d.t, d.Session, eip.FileList, eip.FileListParams{Path: d.Path(dir), MaxResults: 100, IncludeHidden: true}).Entries {
		names = append(names, e.RelativePath)
	}
	return strings.Join(names, " ")
}

// changeInEveryWay works in an empty folder, and leaves it empty.
func (d *desk) changeInEveryWay(dir string) {
	t, long := d.t, strings.Repeat("line\n", 30000)
	rig.Must(t, d.Session, eip.FileWriteText, d.writing(dir+"/a", eip.WriteCreate, "first\n"))
	rig.Must(t, d.Session, eip.FileWriteText, d.writing(dir+"/a", eip.WriteReplace, "old\n"+long))
	rig.Must(t, d.Session, eip.FilePatchText, eip.FilePatchTextParams{Path: d.Path(dir + "/a"), Patch: "@@ -1 +1 @@\n-old\n+new\n"})
	d.put(dir+"/from/b", "uploaded")
	d.put(dir+"/to/old", "old")
	rig.Must(t, d.Session, eip.FileCopy, d.relocating(dir+"/a", dir+"/from/c", false))
	rig.Must(t, d.Session, eip.FileMove, d.relocating(dir+"/from", dir+"/to", true))
	rig.Must(t, d.Session, eip.FileMove, d.relocating(dir+"/a", dir+"/to/a", false))
	assert.Equal(t, d.listed(dir+"/to"), "a b c")
	assert.Assert(t, d.seen(dir+"/to/b")+d.seen(dir+"/to/c") == "uploadednew\n"+long)
	rig.Must(t, d.Session, eip.FileRemove, eip.FileRemoveParams{Path: d.Path(dir + "/to"), ExpectedKind: eip.KindDirectory, Recursive: true, MaxEntries: math.MaxUint64})
	assert.Equal(t, d.listed(dir), "")
}

// rclone takes every write and fsync, and reports that its store is full only to the first close.
func TestAStoreThatFailsAtCloseLosesNothing(t *testing.T) {
	t.Parallel()
	rig.NeedProgram(t, "rclone")
	needDevice(t, "fuse", "/dev/fuse")
	for _, mode := range []rig.Mode{rig.Stdio(), rig.Worker()} {
		t.Run(mode.Name, func(t *testing.T) {
			d := deskAsRootWithMounts(t, mode, `mkdir store remote; mount -t tmpfs -o size=512k none store
				truncate -s 64k sparse; echo end >> sparse
				rclone mount --log-file log --config /dev/null --cache-dir cache store remote &
				until mountpoint -q remote; do kill -0 $!; sleep 0.05; done`)
			d.changeInEveryWay("remote")
			rig.Must(t, d.Session, eip.FileCopy, d.relocating("sparse", "remote/a", false))
			assert.Assert(t, d.seen("store/a") == d.content("sparse"))

			d.put("remote/a", "old\n")
			large := strings.Repeat("x", 600<<10) + "\n"
			d.put("large", large)
			for _, name := range []string{"remote/a", "remote/new"} {
				failure := rig.Refused(t, d.Session, eip.FileWriteText, d.writing(name, eip.WriteUpsert, large), eip.ProviderUnavailable)
				assert.ErrorContains(t, failure, name+": input/output error")
				rig.Refused(t, d.Session, eip.FileCopy, d.relocating("large", name, true), eip.ProviderUnavailable)
				assert.ErrorIs(t, d.WriteFile(t.Context(), d.Path(name), []byte(large)), eip.ProviderUnavailable)
			}
			rig.Refused(t, d.Session, eip.FilePatchText, eip.FilePatchTextParams{Path: d.Path("remote/a"), Patch: "@@ -1,0 +2 @@\n+" + large}, eip.ProviderUnavailable)

			// A process that starts now closes its copy of the staged file first, and so takes the error.
			writer := d.upload("remote/a", eip.WriteReplace, large)
			rig.Eventually(t, "all is staged", func() bool {
				staged, _, _ := strings.Cut(d.listed("remote"), " ")
				return *rig.Must(t, d.Session, eip.FileStat, eip.FileStatParams{Path: d.Path("remote/" + staged)}).Info.SizeBytes == uint64(len(large))
			})
			stdoutOf(t, d.daemon.Session(t), rig.Probe("out=started"))
			_, err := writer.Commit()
			assert.ErrorIs(t, err, eip.ProviderUnavailable)

			assert.Equal(t, d.listed("store")+": "+d.seen("store/a"), "a: old\n")
			assert.Equal(t, d.listed("remote")+": "+d.seen("remote/a"), "a: old\n")
		})
	}
}

// gVisor has no O_TMPFILE, RENAME_EXCHANGE, SEEK_DATA or copy_file_range.
func TestFilesCanBeChangedUnderGVisor(t *testing.T) {
	t.Parallel()
	rig.Need(t, "root", os.Geteuid() == 0)
	d := deskUnder(t, rig.Stdio(), rig.NeedProgram(t, "runsc"), "--root", t.TempDir(), "--network=none", "--ignore-cgroups", "do")
	rig.Must(t, d.Session, eip.FileMkdir, eip.FileMkdirParams{Path: d.Path("dir")})
	d.changeInEveryWay("dir")
}

func TestAMoveMayChangeOnlyTheCaseOfAName(t *testing.T) {
	t.Parallel()
	rig.NeedProgram(t, "mount.exfat-fuse")
	needDevice(t, "fuse", "/dev/fuse")
	needDevice(t, "loop", "/dev/loop-control")
	d := deskAsRootWithMounts(t, rig.Stdio(), `truncate -s 8M image; mkfs.exfat image; mkdir disk; mount -t exfat-fuse -o loop image disk`)
	d.changeInEveryWay("disk")
	d.put("disk/docs/readme.md", "kept")
	d.put("disk/docs/other", "other")
	rig.Must(t, d.Session, eip.FileMove, d.relocating("disk/docs/readme.md", "disk/docs/README.md", false))
	rig.Must(t, d.Session, eip.FileMove, d.relocating("disk/docs", "disk/Docs", true))
	rig.Refused(t, d.Session, eip.FileMove, d.relocating("disk/Docs/README.md", "disk/Docs/OTHER", false), eip.Conflict)
	assert.Equal(t, d.listed("disk")+": "+d.listed("disk/Docs")+": "+d.seen("disk/Docs/README.md"), "Docs: README.md other: kept")

	// Where case matters, the other name is another file.
	rig.Must(t, d.Session, eip.FileCopy, d.relocating("disk/Docs/other", "A", false))
	d.put("a", "")
	rig.Refused(t, d.Session, eip.FileMove, d.relocating("a", "A", false), eip.Conflict)
}

func TestMovingALowerFolderOfAnOverlayAdvisesMv(t *testing.T) {
	t.Parallel()
	d := deskAsRootWithMounts(t, rig.Stdio(), `mkdir layers merged; mount -t tmpfs none layers; mkdir -p layers/lower/old layers/upper layers/work
		mount -t overlay -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work,redirect_dir=off none merged`)
	d.put("merged/new/a", "a")
	for _, params := range []eip.FileRelocateParams{d.relocating("merged/old", "merged/moved", false), d.relocating("merged/new", "merged/old", true)} {
		assert.ErrorContains(t, rig.Refused(t, d.Session, eip.FileMove, params, eip.Unsupported), "overlayfs cannot rename; remove the destination if it exists, and run mv")
	}
	assert.Equal(t, d.listed("merged"), "new old")
}
