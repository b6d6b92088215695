package files

import (
	"context"
	"os"
	"path/filepath"

	"a13n-envd/internal/confine"
	"a13n-envd/platform"
)

// checkRoom fails if staged content has taken the session's account past its disk quota, or into the blocks that
// are reserved for root. Neither stops a daemon that is root, so the session tries to write one more block itself.
func (d *destination) checkRoom(system platform.OS) error {
	if !d.StagedByRoot {
		return nil
	}
	trial, name, err := system.Stage(filepath.Dir(d.Entry.Native), 0o600)
	if err == nil {
		_, err = trial.Write(make([]byte, 4096))
		trial.Close()
		if name != "" {
			_ = os.Remove(name)
		}
	}
	// Any other failure, such as a read-only folder, is the change's own to report.
	if system.Cause(err) != platform.CauseNoSpace {
		return nil
	}
	return d.Entry.wireError(system, d.named(err))
}

var checkRoom = confine.NewFunc("files.check_room", func(_ context.Context, in *confine.Local, d *destination) (struct{}, error) {
	return struct{}{}, d.checkRoom(in.OS)
})

// Sync also checks for room, since a tree publishes its files in a way of its own.
func (u fileUpload) Sync() error {
	if err := u.upload.Sync(); err != nil || !u.to.StagedByRoot {
		return err
	}
	_, err := checkRoom.Call(u.session.Lifetime, u.session.Executor, &u.to)
	return u.reset(err)
}
