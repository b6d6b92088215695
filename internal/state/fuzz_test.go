package state

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/platform/native"
)

// FuzzSavedDevice checks that a file is refused without showing its credential, or survives being saved again.
func FuzzSavedDevice(f *testing.F) {
	const credential = "hunter2"
	f.Add("\ufeff"+`{"version":1,"url":"https://a","private_link":true,"credential":"`, "\"}\r\n")
	f.Add(`{"version":2,"credential":`, `}`)
	devices := Devices{Root: f.TempDir()}
	assert.NilError(f, devices.Save(native.OS(), "a", Device{}))
	f.Fuzz(func(t *testing.T, before, after string) {
		path, _ := devices.path("a")
		assert.NilError(t, os.WriteFile(path, []byte(before+credential+after), 0o600))
		device, err := devices.Load("a")
		if err != nil {
			assert.Assert(t, !strings.Contains(err.Error(), credential), err)
			return
		}
		assert.Assert(t, device.URL != "" && device.Credential != "")
		assert.NilError(t, devices.Save(native.OS(), "a", device))
		again, err := devices.Load("a")
		assert.NilError(t, err)
		assert.Equal(t, again, device)
	})
}

// FuzzSavedBoundary checks that a file is refused, or gives every setting that another decoder finds in it.
func FuzzSavedBoundary(f *testing.F) {
	f.Add(`{"version":1,"settings":{"egress.mode":"deny","sandbox.hide":["/a"]}}`)
	f.Add(`{"version":1,"settings":{"egress.mode":"deny"},"Settings":{}}`)
	f.Add(`{"version":1,"settings":{"egress.mode":"deny","egress.mode":"inherit"}}`)
	host := Host{f.TempDir(), "default", "a"}
	assert.NilError(f, host.Prepare(native.OS()))
	f.Fuzz(func(t *testing.T, members string) {
		// Starting so, it is not UTF-16, and has no byte order mark.
		text := []byte(" " + members)
		assert.NilError(t, os.WriteFile(filepath.Join(host.Dir(), boundaryName), text, 0o600))
		settings, err := host.LoadBoundary()
		if err != nil {
			return
		}
		var theirs struct{ Settings map[string]json.RawMessage }
		assert.NilError(t, json.Unmarshal(text, &theirs))
		assert.Equal(t, len(settings), len(theirs.Settings))
		for key, value := range theirs.Settings {
			assert.Equal(t, strings.ReplaceAll(string(settings[key]), "\r", ""), strings.ReplaceAll(string(value), "\r", ""))
		}
	})
}
