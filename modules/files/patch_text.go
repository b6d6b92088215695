package files

import (
	"context"
	"errors"

	"a13n-envd/eip"
	"a13n-envd/modules/files/patch"
	"a13n-envd/modules/files/text"
)

func (s *session) patchText(ctx context.Context, p *eip.FilePatchTextParams) (result eip.FilePatchTextResult, err error) {
	to, err := s.destination("path", p.Path, eip.WriteReplace, nil)
	if err != nil {
		return result, err
	}
	if int64(len(p.Patch)) > to.MaxBytes {
		return result, eip.Errorf(eip.QuotaExceeded, "the patch has %d bytes (limits.max_file_bytes is %d)", len(p.Patch), to.MaxBytes)
	}
	diff, err := patch.Parse(p.Patch)
	if err != nil {
		return result, patchFailure(err)
	}
	if s.OS.HasExecuteBits() {
		to.Executable = diff.Executable
	}
	// A new file's name is not followed, just as in write_text.
	locked, unlock, err := s.lockTarget(ctx, &to, !diff.Creates)
	if err != nil {
		return result, err
	}
	defer unlock()
	original, err := s.openTarget(ctx, &locked)
	basis := &original.Info
	if diff.Creates && errors.Is(err, eip.NotFoundOrDenied) {
		to.Mode, basis = eip.WriteCreate, nil
	} else if err != nil {
		return result, err
	}
	defer original.Close()
	if err := to.checkSize(original.size()); err != nil {
		return result, err
	}
	result.Info, err = s.withStaged(ctx, to, func(st *staged) (eip.FileInfo, error) {
		hunks, err := diff.Apply(st, text.NewReader(interruptible{ctx, original.reader()}, make([]byte, textBufferSize)))
		if err != nil {
			return eip.FileInfo{}, patchFailure(err)
		}
		// On Windows, FAT and SMB do not let an open file be replaced.
		original.Close()
		result.HunksApplied = uint64(hunks)
		return st.publish(ctx, basis)
	})
	return result, err
}

func patchFailure(err error) error {
	switch {
	case errors.Is(err, patch.ErrMalformed):
		return eip.Errorf(eip.InvalidParams, "%v", err).At("patch", eip.DetailInvalidValue)
	case errors.Is(err, patch.ErrConflict):
		return conflict("%v", err)
	case errors.Is(err, patch.ErrUnsupported):
		return eip.Errorf(eip.Unsupported, "%v", err).At("patch", "")
	default:
		return err
	}
}
