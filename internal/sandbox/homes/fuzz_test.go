package homes

import (
	"os"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"a13n-envd/platform/native"
)

// FuzzRecord holds that no record makes an update touch what is outside the home, or skip a file in silence.
func FuzzRecord(f *testing.F) {
	f.Add(`{"version": 1, "project": "/p", "links": {"a": "/b"}, "files": {"../kept": "", "dir/wanted": "00"}}`)
	f.Add(`{"version": 2}`)
	f.Add(`{"version": 1, "files": {"dir/wan`)
	f.Fuzz(func(t *testing.T, record string) {
		home, err := Store{Dir: t.TempDir(), System: native.OS()}.Open("/p")
		assert.NilError(t, err)
		defer home.Close()
		kept, wanted := filepath.Join(home.dir, "kept"), filepath.Join("dir", "wanted")
		assert.NilError(t, os.WriteFile(kept, nil, 0o600))
		assert.NilError(t, os.WriteFile(filepath.Join(home.dir, recordName), []byte(record), 0o600))

		failure := home.Update(nil, map[string][]byte{wanted: []byte("content")})
		_, err = os.Stat(kept)
		assert.NilError(t, err)
		if failure != nil {
			assert.ErrorContains(t, failure, "made by a newer a13n-envd")
			return
		}
		content, err := os.ReadFile(filepath.Join(home.Path(), wanted))
		assert.NilError(t, err)
		assert.Equal(t, string(content), "content")
	})
}
