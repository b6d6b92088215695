package state

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"a13n-envd/internal/config"
	"a13n-envd/platform"
)

const (
	identityName = "device-id"
	// maxIdentityFileBytes is far more than any identity takes.
	maxIdentityFileBytes = 4096
)

// DeviceID returns the identity stored in stateDir, and makes one if there is none. Daemons that start
// together get the same one. A file that holds something else is an error and is never replaced.
func DeviceID(system platform.OS, stateDir string) (string, error) {
	if stateDir == "" {
		return "", errors.New("there is no device_id and no state directory to keep one in")
	}
	path := filepath.Join(stateDir, identityName)
	id, err := deviceID(system, path)
	if err != nil {
		return "", fmt.Errorf("cannot use the stored identity %q: %w", path, err)
	}
	return id, nil
}

func deviceID(system platform.OS, path string) (string, error) {
	if err := prepareStateDir(system, filepath.Dir(path)); err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	f, err := platform.OpenLocked(system, path, true)
	if err != nil {
		return "", err
	}
	defer f.Close()

	content, err := io.ReadAll(io.LimitReader(f, maxIdentityFileBytes))
	if err != nil {
		return "", err
	}
	if len(content) == 0 {
		return storeNewID(system, f)
	}
	id, endsLine := strings.CutSuffix(strings.TrimPrefix(string(content), platform.ByteOrderMark), "\n")
	if endsLine {
		id = strings.TrimSuffix(id, "\r")
	}
	if err := config.CheckDeviceID(id); err != nil {
		return "", fmt.Errorf("its content %w; correct it, or delete the file to become a new device", err)
	}
	return id, nil
}

// prepareStateDir makes dir private, unless it also serves others, as /tmp or a home directory would.
func prepareStateDir(system platform.OS, dir string) error {
	entries, _ := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != identityName && !leftByFileManager(e) }) {
		return nil
	}
	return system.PrivateDir(dir)
}

// storeNewID makes the identity durable before any Host can learn it.
func storeNewID(system platform.OS, f *os.File) (string, error) {
	id := "device-" + randomHex()
	if _, err := f.WriteString(id); err != nil {
		// Part of an identity would pass for a whole one at the next start.
		return "", errors.Join(err, f.Truncate(0))
	}
	if err := system.Flush(f); err != nil {
		return "", err
	}
	return id, system.SyncDir(filepath.Dir(f.Name()))
}
