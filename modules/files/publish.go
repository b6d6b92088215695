package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"a13n-envd/eip"
	"a13n-envd/internal/buffers"
	"a13n-envd/internal/confine"
	"a13n-envd/platform"
)

// copyStep is how much content is written at a time.
const copyStep = 1 << 20

// publication is staged content that is ready for its destination, whose lock the caller holds.
type publication struct {
	To   destination
	Name string
	Size int64
	// Elsewhere is as for a stage.
	Elsewhere bool
	// Basis, if set, is the file that the content was made from, which must not have changed since.
	Basis *eip.FileInfo
	File  *os.File `eip:"-"`
	// Short is the content if there is no File yet.
	Short confine.Content `eip:"-"`
}

type published struct {
	Info eip.FileInfo
	// Left is the name of the staged file, unless it has none or has become the destination.
	Left string
}

var publishContent = confine.NewFunc("files.publish", func(_ context.Context, in *confine.Local, p *publication) (published, error) {
	if p.File == nil {
		return p.stageAndPublish(in.OS)
	}
	if err := p.To.checkRoom(in.OS); err != nil {
		return published{}, err
	}
	return p.publishOrReplace(in.OS)
})

func (p *publication) stageAndPublish(system platform.OS) (result published, err error) {
	made, err := p.To.stage(system)
	if err != nil {
		return result, err
	}
	filled := *p
	filled.File, filled.Name, filled.Elsewhere = made.File, made.Name, made.Elsewhere
	if _, err = made.File.Write(p.Short); err == nil {
		result, err = filled.publishOrReplace(system)
	}
	made.File.Close()
	err = p.To.Entry.wireError(system, p.To.named(err))
	if err != nil && made.Name != "" {
		err = withLitter(err, discard(system, made.Name))
	}
	return result, err
}

func (p *publication) publishOrReplace(system platform.OS) (published, error) {
	result, err := p.publish(system)
	if errors.Is(err, fs.ErrExist) && p.To.Mode == eip.WriteUpsert {
		// Something else made the file in the meantime.
		result, err = p.publish(system)
	}
	return result, p.To.Entry.wireError(system, err)
}

func (p *publication) publish(system platform.OS) (result published, err error) {
	result.Left = p.Name
	existing, err := p.inspect(system)
	if err != nil {
		return result, err
	}
	if p.To.Mode == eip.WriteAppend {
		result.Info, err = p.To.append(system, io.NewSectionReader(p.File, 0, p.Size), p.Size)
		return result, err
	}
	if holder, ok := system.(platform.Holder); ok && existing != nil && p.Name == "" {
		// Where content needs a name, as on NFS, the replaced file would be given one too.
		defer holder.Hold(p.To.Entry.Native)()
	}
	if err = p.rename(system, existing); errors.Is(err, platform.ErrInPlace) {
		result.Info, err = p.rewrite(system)
		return result, err
	}
	if err != nil {
		return result, err
	}
	result.Left = ""
	// Content that had no name has just gained a link, and some file systems store that count only on a sync.
	if p.Name == "" {
		err = p.File.Sync()
	}
	if err == nil {
		err = system.SyncDir(filepath.Dir(p.To.Entry.Native))
	}
	result.Info, err = p.To.written(p.File, err)
	return result, err
}

// inspect also checks that the file is still the one that the content was made from.
func (p *publication) inspect(system platform.OS) (fs.FileInfo, error) {
	existing, err := p.To.inspect(system)
	if err == nil && p.Basis != nil && !sameVersion(p.Basis, existing) {
		err = conflict("%s was changed by another program meanwhile; nothing was written", &p.To.Entry)
	}
	return existing, err
}

func sameVersion(basis *eip.FileInfo, now fs.FileInfo) bool {
	current := describe(basis.Path, now)
	return *current.SizeBytes == *basis.SizeBytes && current.ModifiedAt.Equal(basis.ModifiedAt)
}

// rename puts the staged file, whole and with all its attributes, in the destination's place.
func (p *publication) rename(system platform.OS, existing fs.FileInfo) (err error) {
	switch {
	case p.Elsewhere:
		return platform.ErrInPlace
	case existing != nil:
		if err = system.Inherit(p.File, p.To.Entry.Native); err == nil {
			err = p.To.setMode(p.File, existing.Mode().Perm())
		}
	case p.To.NewPerm != nil:
		// A file system without modes may refuse; the file then has no more than the source's.
		_ = p.File.Chmod(*p.To.NewPerm)
	}
	if err == nil {
		err = p.To.named(system.FlushStaged(p.File))
	}
	if err == nil && p.Basis != nil {
		// The flush is slow, and another program may have saved the file during it.
		_, err = p.inspect(system)
	}
	if err != nil {
		return err
	}
	return system.Publish(p.File, p.Name, p.To.Entry.Native, existing != nil)
}

// rewrite copies the content over a file that a rename cannot replace. The part that makes the file grow
// goes first: running out of space there can still be undone.
func (p *publication) rewrite(system platform.OS) (eip.FileInfo, error) {
	file, old, err := p.To.Entry.openRegular(system, os.O_WRONLY, false)
	if err != nil {
		return eip.FileInfo{}, err
	}
	defer file.Close()
	overlap := min(old.Size(), p.Size)
	copyRange := func(from, to int64) error {
		_, err := buffers.Copy(io.NewOffsetWriter(file, from), io.NewSectionReader(p.File, from, to-from), copyStep)
		return err
	}
	if err = copyRange(overlap, p.Size); err == nil {
		err = p.To.setMode(file, old.Mode())
	}
	if err == nil && p.Size < old.Size() {
		// This comes first, since Windows does not shorten a file that another program has mapped.
		err = file.Truncate(p.Size)
	}
	if err != nil {
		if p.Size > old.Size() {
			if undoErr := file.Truncate(old.Size()); undoErr != nil {
				return p.To.written(file, err)
			}
		}
		return eip.FileInfo{}, err
	}
	if err = copyRange(0, overlap); err == nil {
		err = system.Flush(file)
	}
	return p.To.written(file, err)
}

// written describes a file after a change that cannot be undone. A failure by then is an unknown outcome.
func (d *destination) written(file *os.File, failure error) (eip.FileInfo, error) {
	info, err := file.Stat()
	if err = cmp.Or(failure, err); err != nil {
		return eip.FileInfo{}, eip.Errorf(eip.UnknownOutcome, "writing %s had begun when it failed, so check its content: %v", &d.Entry, err)
	}
	return describe(d.Entry.Path, info), nil
}
