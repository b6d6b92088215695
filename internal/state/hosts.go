package state

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"a13n-envd/internal/config"
	"a13n-envd/platform"
)

// The published daemon has the same layout and formats, so either can use what the other saved.
const (
	instancesName   = "instances"
	hostsName       = "hosts"
	runtimeName     = "runtime"
	recordName      = "host.json"
	credentialName  = "credential"
	credentialBytes = 32
)

// Record is what is saved of a Host. The published daemon refuses any further key.
type Record struct {
	URL    string  `json:"url"`
	Name   *string `json:"name"`
	CAFile *string `json:"ca_file"`
	// Registration is nil until the Host has approved the device.
	Registration *Registration `json:"registration"`
}

// Registration is a Host's approval, as the Host sent it.
type Registration struct {
	ResourceID   string `json:"resource_id"`
	WebSocketURL string `json:"websocket_url"`
}

// Host names one Host's folder under a state root. The Hosts of an instance share a device identity.
type Host struct {
	Root, Instance, Alias string
}

// CheckName checks the name of an instance or an alias. The caller puts the name before the error's text.
func CheckName(name string) error {
	if !config.IsWord(name, "._-") || len(name) > 64 || name == "." || name == ".." {
		return errors.New("must be 1 to 64 letters, digits, dots, dashes and underscores")
	}
	return nil
}

// InstanceDir holds the device's identity.
func (h Host) InstanceDir() string { return filepath.Join(h.Root, instancesName, h.Instance) }

// Dir holds all that is saved of the Host.
func (h Host) Dir() string { return filepath.Join(h.InstanceDir(), hostsName, h.Alias) }

// RuntimeDir is locked by the process that serves the Host. Only that process may write to Dir.
func (h Host) RuntimeDir() string { return filepath.Join(h.Dir(), runtimeName) }

// Prepare makes the Host's folders.
func (h Host) Prepare(system platform.OS) error {
	for _, dir := range []string{h.InstanceDir(), h.Dir()} {
		if err := system.PrivateDir(dir); err != nil {
			return fmt.Errorf("cannot use the state directory: %w", err)
		}
	}
	return nil
}

// Load reads the record. If there is none, the error wraps fs.ErrNotExist.
func (h Host) Load() (record Record, err error) {
	path := filepath.Join(h.Dir(), recordName)
	text, err := os.ReadFile(path)
	if err != nil {
		return record, fmt.Errorf("cannot read the saved Host: %w", err)
	}
	// A key that is not known would be lost at the next Save.
	err = json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewReader(text)), &record, json.RejectUnknownMembers(true))
	switch {
	case bytes.HasPrefix(text, []byte(platform.ByteOrderMark)):
		err = errors.New("it starts with a byte order mark")
	case err != nil:
	case !jsontext.Value(text).IsValid():
		err = errors.New("text follows its JSON")
	case record.URL == "":
		err = errors.New(`it has no "url"`)
	default:
		return record, nil
	}
	return Record{}, fmt.Errorf("the saved Host %q is damaged, and was left as it is: %w", path, err)
}

// Save replaces the record, durably and all at once.
func (h Host) Save(system platform.OS, record Record) error {
	text, err := json.Marshal(record, jsontext.WithIndent("  "))
	if err == nil {
		err = writeWhole(system, filepath.Join(h.Dir(), recordName), text, true)
	}
	if err != nil {
		return fmt.Errorf("cannot save the Host: %w", err)
	}
	return nil
}

// Forget deletes all that is saved of the Host, unless a process is serving it.
func (h Host) Forget(system platform.OS) error {
	if _, err := os.Lstat(h.Dir()); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the instance %q in %q has no Host %q; a13n-envd hosts lists them", h.Instance, h.Root, h.Alias)
	}
	if h.Running(system) {
		return fmt.Errorf("a process is serving the Host %q; stop it first", h.Alias)
	}
	// The record goes first, so that no crash leaves an alias without its boundary.
	if err := os.Remove(filepath.Join(h.Dir(), recordName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(h.Dir())
}

// Credential returns what proves this device to the Host. It makes one only if there is none and the
// Host has yet to approve the device, and never replaces one. No error holds any of it.
func (h Host) Credential(system platform.OS, approved bool) (string, error) {
	path := filepath.Join(h.Dir(), credentialName)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && !approved {
		content = []byte(randomHex() + randomHex())
		err = writeWhole(system, path, content, false)
	}
	if err == nil {
		if random, _ := hex.DecodeString(string(content)); len(random) == credentialBytes && hex.EncodeToString(random) == string(content) {
			return string(content), nil
		}
		err = fmt.Errorf("%q must hold 64 lower-case hex digits and nothing else, not even a newline", path)
	}
	return "", fmt.Errorf("cannot use the saved credential: %w; restore the file, or pair afresh with a new --instance", err)
}

// writeWhole makes a private file appear with all its content, or not at all.
func writeWhole(system platform.OS, path string, content []byte, replace bool) error {
	dir := filepath.Dir(path)
	staged, name, err := system.Stage(dir, 0o600)
	if err != nil {
		return err
	}
	if _, err = staged.Write(content); err == nil {
		err = system.Flush(staged)
	}
	if err == nil {
		err = system.Publish(staged, name, path, replace)
	}
	staged.Close()
	if err != nil {
		if name != "" {
			os.Remove(name)
		}
		return err
	}
	return system.SyncDir(dir)
}
