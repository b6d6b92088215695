package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"
)

func TestTheEarlierManualsExamples(t *testing.T) {
	newMachine(t).follow(readPage(t, "testdata/earlier/examples.md"))
}

// restore puts into the home what the daemon of commit 94e77c1 stored there, and returns the files by their paths.
// The sample never changes. Its credentials were made for a mock, and open nothing.
func (m *machine) restore() map[string]string {
	sample, files := os.DirFS("testdata/earlier/home"), map[string]string{}
	assert.NilError(m.t, fs.WalkDir(sample, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// Git keeps no modes, so these are the ones that the daemon gave.
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(m.home, path), 0o700)
		}
		content, err := fs.ReadFile(sample, path)
		assert.NilError(m.t, err)
		files[path] = m.paths.Replace(string(content))
		return os.WriteFile(filepath.Join(m.home, path), []byte(files[path]), 0o600)
	}))
	return files
}

func TestTheEarlierStateOpensWhole(t *testing.T) {
	m := newMachine(t)
	stored := m.restore()
	assert.NilError(t, os.WriteFile(filepath.Join(m.home, "ca.pem"), m.host.privateRoot, 0o644))
	m.replay(block{where: "the saved Hosts", text: `$ a13n-envd hosts
INSTANCE  HOST                   PAIRED  RUNNING  URL                              BOUNDARY
default   host-2343aa5d05da1c8f  yes     no       https://host.example.com/ui/     no sandbox; open network
default   pending                no      no       https://host.example.com/later/  no sandbox; open network
default   work                   yes     no       https://host.example.com/        no sandbox; open network
team      team                   yes     no       https://private.example.com/     no sandbox; open network
`})

	for _, saved := range []struct{ arguments, instance, alias, name string }{
		{"work", "default", "work", "My laptop"},
		{"https://host.example.com/ui", "default", "host-2343aa5d05da1c8f", "default"},
		{"team --instance team", "team", "team", "team"},
		{"pending", "default", "pending", "default"},
	} {
		instance := ".a13n-envd/instances/" + saved.instance
		authorization := "Bearer " + stored[instance+"/hosts/"+saved.alias+"/credential"]
		// The pending one has been approved meanwhile.
		if saved.alias == "pending" {
			m.host.asked.Store(authorization, true)
		}
		printed := m.serve("a13n-envd connect " + saved.arguments)
		assert.Check(t, !strings.Contains(printed, "verification code"), printed)
		visit := <-m.host.visits
		assert.Check(t, cmp.Equal(visit.path, "/api/devices/device-1/connect"))
		assert.Check(t, cmp.Equal(visit.authorization, authorization))
		assert.Check(t, cmp.Equal(string(visit.device.Descriptor.DeviceID), stored[instance+"/device-id"]))
		assert.Check(t, cmp.Equal(*visit.device.Descriptor.DisplayName, saved.name))
	}

	m.serve(`export A13N_ENVD_TRANSPORT=reverse_websocket A13N_ENVD_REVERSE_WS_URL=wss://host.example.com/
		echo made-up > token; A13N_ENVD_REVERSE_WS_CREDENTIAL_FILE=$PWD/token A13N_ENVD_RUNTIME_DIR=~/run a13n-envd`)
	assert.Check(t, cmp.Equal(string((<-m.host.visits).device.Descriptor.DeviceID), stored["run.state/device-id"]))

	// Only the new approval was written, so the earlier daemon can still open the rest.
	for path, content := range stored {
		now, err := os.ReadFile(filepath.Join(m.home, path))
		assert.NilError(t, err)
		assert.Check(t, cmp.Equal(string(now) != content, strings.HasSuffix(path, "pending/host.json")), path)
	}
}
