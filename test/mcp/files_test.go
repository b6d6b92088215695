package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/test/rig"
)

func TestTheListIsShortAndItsHintsAreTrue(t *testing.T) {
	list, err := unconfined(t).ListTools(t.Context(), nil)
	assert.NilError(t, err)
	text, err := json.Marshal(list)
	assert.NilError(t, err)
	assert.Check(t, len(text) < 8000, len(text))
	t.Logf("the list has %d bytes", len(text))
	hints := map[string]string{}
	for _, tool := range list.Tools {
		assert.Check(t, tool.OutputSchema == nil)
		hints[tool.Name] = fmt.Sprint("reads ", tool.Annotations.ReadOnlyHint, ", open ", *tool.Annotations.OpenWorldHint)
	}
	const reads, changes, runs = "reads true, open false", "reads false, open false", "reads false, open true"
	assert.DeepEqual(t, hints, map[string]string{
		"run_command": runs, "write_stdin": runs, "kill_command": changes,
		"read_file": reads, "grep": reads, "glob": reads, "write_file": changes, "edit_file": changes,
	})
}

func TestAFileIsWrittenReadAndEdited(t *testing.T) {
	a := unconfined(t)
	assert.Equal(t, a.call("write_file", arguments{"path": "new/folder/a.txt", "content": "\ufeffone\r\ntwo\r\ntwo"}), "Wrote 16 bytes to new/folder/a.txt.")
	native := filepath.Join(a.dir, "new", "folder", "a.txt")
	assert.Equal(t, a.call("read_file", arguments{"path": native}), "1\tone\n2\ttwo\n3\ttwo\n[Lines end in CRLF, which edit_file keeps.]\n")
	a.refused("edit_file", arguments{"path": native, "old_string": "two", "new_string": "2"}, "occurs 2 times, at lines 2, 3")
	edited := a.call("edit_file", arguments{"path": "./new/../new/folder/a.txt", "old_string": "one\ntwo", "new_string": "1\n2"})
	assert.Equal(t, edited, "Made 1 replacement in new/folder/a.txt, from line 1.")
	assert.Equal(t, a.content("new/folder/a.txt"), "\ufeff1\r\n2\r\ntwo")

	a.call("write_file", arguments{"path": "empty", "content": ""})
	assert.Equal(t, a.call("read_file", arguments{"path": "empty"}), "[The file is empty.]")
	assert.Equal(t, a.call("read_file", arguments{"path": native, "offset": 4}), "[The file ends before line 4.]")
	a.refused("read_file", arguments{"path": "absent"}, "Use glob")
	a.refused("read_file", arguments{"path": "new"}, "To list a folder")
	a.refused("read_file", arguments{"path": native, "offset": -1}, "offset")
	a.refused("write_file", arguments{"path": "~/a", "content": ""}, "~ is not expanded")
	a.refused("write_file", arguments{"path": "folder/", "content": ""}, "names a folder")
	a.refused("write_file", arguments{"path": native, "content": nil}, "content")
	assert.Equal(t, a.call("read_file", arguments{"path": "empty", "offset": nil}), "[The file is empty.]")
}

func TestFollowingTheOffsetsReadsEveryLineOnce(t *testing.T) {
	a := unconfined(t)
	var content, want, got strings.Builder
	for i := 1; i <= 1500; i++ {
		line := strings.Repeat("é", i%40)
		fmt.Fprintf(&content, "%s\n", line)
		fmt.Fprintf(&want, "%d\t%s\n", i, line)
	}
	a.put("long", content.String())
	for offset := 1; offset > 0; {
		lines, note, _ := strings.Cut(a.call("read_file", arguments{"path": "long", "offset": offset}), "[The file goes on: read it with offset ")
		got.WriteString(lines)
		offset, _ = strconv.Atoi(strings.TrimSuffix(note, ".]\n"))
	}
	assert.Equal(t, got.String(), want.String())
	assert.Equal(t, a.call("read_file", arguments{"path": "long", "offset": 41, "limit": 1}), "41\té\n[The file goes on: read it with offset 42.]\n")
	assert.Check(t, cmp.Contains(a.call("read_file", arguments{"path": a.put("wide", strings.Repeat("x", 99_999))}), "x [cut at 2000 characters"))
}

func TestWhatIsNotTextIsAnImageOrSaysWhatItIs(t *testing.T) {
	a := unconfined(t)
	var picture bytes.Buffer
	assert.NilError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
	result, err := a.try(t.Context(), "read_file", arguments{"path": a.put("misnamed.jpg", picture.String())})
	assert.NilError(t, err)
	assert.DeepEqual(t, result.Content, []sdk.Content{&sdk.ImageContent{Data: picture.Bytes(), MIMEType: "image/png"}})
	for want, content := range map[string]string{
		"is UTF-16": "\xff\xfea\x00", "not UTF-8": "caf\xe9\n", "is binary": "\x7fELF\x00\x01", "smaller copy": picture.String() + strings.Repeat("x", 5<<20),
	} {
		a.refused("read_file", arguments{"path": a.put("file", content)}, want)
	}
}

func TestAnImageThatAModelWouldRefuseIsNotSent(t *testing.T) {
	a := unconfined(t)
	for kind, encode := range map[string]func(io.Writer, image.Image) error{
		"image/png":  png.Encode,
		"image/jpeg": func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) },
		"image/gif":  func(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) },
	} {
		picture := func(width, height int) string {
			var file strings.Builder
			assert.NilError(t, encode(&file, &image.Gray{Pix: rig.Pattern(width * height), Stride: width, Rect: image.Rect(0, 0, width, height)}))
			return file.String()
		}
		tallest := picture(2, 8000)
		result, err := a.try(t.Context(), "read_file", arguments{"path": a.put("picture", tallest)})
		assert.NilError(t, err)
		assert.DeepEqual(t, result.Content, []sdk.Content{&sdk.ImageContent{Data: []byte(tallest), MIMEType: kind}})
		for content, want := range map[string]string{
			picture(2, 8001): "is 2 by 8001 pixels", picture(8001, 2): "is 8001 by 2 pixels",
			tallest[:len(tallest)*3/4]: "cannot be decoded", tallest[:20]: "cannot be decoded",
		} {
			a.refused("read_file", arguments{"path": a.put("picture", content)}, want)
		}
	}
	a.refused("read_file", arguments{"path": a.put("picture", "RIFF\xff\x00\x00\x00WEBPVP8L")}, "cannot be decoded")
}

func TestSearchesRespectIgnoreFilesAndSayWhenTheyStopShort(t *testing.T) {
	a := unconfined(t)
	for name, content := range map[string]string{
		".gitignore": "built/\n", "built/a.go": "bug\n", ".git/config": "bug\n", ".github/ci.yml": "bug\n", "src/a.go": "ok\r\nBug(\r\n", "many": strings.Repeat("hay\n", 400),
	} {
		a.put(name, content)
	}
	assert.Equal(t, a.call("grep", arguments{"pattern": "(?i)bug"}), ".github/ci.yml:1:bug\nsrc/a.go:2:Bug(\n")
	assert.Equal(t, a.call("grep", arguments{"pattern": "ug", "include": "*.go"}), "src/a.go:2:Bug(\n")
	assert.Equal(t, a.call("grep", arguments{"pattern": "ug", "path": "built"}), "built/a.go:1:bug\n")
	assert.Equal(t, a.call("glob", arguments{"pattern": "*.go"}), "src/a.go\n")
	assert.Equal(t, a.call("glob", arguments{"pattern": "./*"}), ".github/\n.gitignore\nmany\nsrc/\n")
	assert.Check(t, cmp.Contains(a.call("glob", arguments{"pattern": "*.rs"}), "No matches"))
	assert.Check(t, cmp.Contains(a.call("grep", arguments{"pattern": "ug", "include": "*.go,*.ts"}), "write {*.go,*.ts}"))
	assert.Equal(t, a.call("grep", arguments{"pattern": "ug", "include": "{*.go,*.ts}"}), "src/a.go:2:Bug(\n")
	page := a.call("grep", arguments{"pattern": "hay"})
	assert.Check(t, cmp.Contains(page, "many:"+a.find(`There are more.* offset (\d+)`, page)+":hay\n[There"))
	assert.Equal(t, a.call("grep", arguments{"pattern": "hay", "offset": 399}), "many:400:hay\n")
	a.refused("grep", arguments{"pattern": "Bug("}, `put \ before it`)
	a.refused("grep", arguments{"pattern": "a", "include": "src/"}, "include is not a valid glob")

	assert.NilError(t, os.Truncate(a.put("huge.log", strings.Repeat("text\n", 100_000)), 65<<20))
	assert.Check(t, cmp.Contains(a.call("grep", arguments{"pattern": "needle"}), "1 path could not be searched"))
}

func TestTheToolsWorkOnARemoteDevice(t *testing.T) {
	a := prepare(t)
	device := rig.HTTP().Prepare(t)
	device.ListenHTTP(t, "A13N_ENVD_HTTP_PLAINTEXT_SCOPE=loopback")
	url := rig.Background(t, device.Cmd).URL(t)
	a.connect(a.command("--url", url, "--credential-file", device.SaveCredential(t, rig.Credential)))
	a.dir = device.Dir
	a.call("write_file", arguments{"path": "a.txt", "content": "old\n"})
	a.call("edit_file", arguments{"path": "a.txt", "old_string": "old", "new_string": "new"})
	assert.Equal(t, a.content("a.txt"), "new\n")
	assert.Check(t, cmp.Contains(a.InitializeResult().Instructions, "There is no sandbox"))
}
