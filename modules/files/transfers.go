package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"

	"a13n-envd/eip"
	"a13n-envd/internal/transfer"
	"a13n-envd/internal/wire"
)

const readerKind = "reader"

func (s *session) openReader(ctx context.Context, p *eip.OpenReaderParams) (result eip.OpenReaderResult, err error) {
	defer s.hintForTransfer(&err)
	e, err := newEntry(s.OS, "path", p.Path)
	if err != nil {
		return result, err
	}
	content, err := openSource.Call(ctx, s.Executor, &e)
	if err != nil {
		return result, err
	}
	wanted := cmp.Or(p.Range, new(eip.ByteRange))
	offset := int64(min(wanted.Offset, math.MaxInt64))
	length := uint64(max(content.size()-offset, 0))
	if wanted.Length != nil {
		length = *wanted.Length
	}
	if limit := s.Config.Limits.StagedBytes.Session; length > uint64(limit) {
		content.Close()
		return result, eip.Errorf(eip.QuotaExceeded, "%d bytes are too many for one transfer; read them in ranges (limits.max_staged_file_bytes is %d)", length, limit)
	}
	opened, err := s.Transfers.OpenReader(transfer.Source{
		Kind: readerKind,
		Size: int64(length),
		Content: struct {
			io.Reader
			io.Closer
		}{io.NewSectionReader(content.reader(), offset, int64(length)), &content},
	}, p.TransferTimeoutMS)
	return eip.OpenReaderResult{Reader: opened.Handle, Info: content.Info, ExpiresAt: opened.ExpiresAt}, err
}

func (s *session) closeReader(_ context.Context, p *eip.CloseReaderParams) (eip.CloseReaderResult, error) {
	return s.Transfers.CloseReader(readerKind, p.Reader)
}

// upload is staged content that a transfer fills.
type upload struct{ *staged }

func (u upload) Write(p []byte) (int, error) {
	n, err := u.staged.Write(p)
	return n, u.reset(err)
}

func (u upload) Sync() error { return u.reset(u.File.Sync()) }

// reset logs the cause, since a frame has room only for a status.
func (u upload) reset(err error) error {
	if err == nil || errors.Is(err, os.ErrClosed) {
		return err
	}
	failure := wire.Error(u.session.OS, "", err)
	u.session.Log.Warn("an upload failed", "path", u.to.Entry.Path, "cause", failure.Message)
	if errors.Is(failure, eip.QuotaExceeded) {
		return eip.ResetLimit
	}
	return err
}

func (s *session) openWriter(ctx context.Context, p *eip.OpenWriterParams) (result eip.OpenWriterResult, err error) {
	defer s.hintForTransfer(&err)
	to, err := s.destination("path", p.Path, p.Mode, p.Executable)
	if err != nil {
		return result, err
	}
	st, err := s.stage(ctx, to)
	if err != nil {
		return result, err
	}
	if err := st.reserve(0); err != nil {
		return result, errors.Join(err, st.Close())
	}
	opened, err := s.Transfers.OpenWriter(upload{st}, p.TransferTimeoutMS)
	return eip.OpenWriterResult{Writer: opened.Handle, MaxTransferBytes: uint64(to.MaxBytes - st.kept()), ExpiresAt: opened.ExpiresAt}, err
}

func (s *session) commitWriter(ctx context.Context, p *eip.CommitWriterParams) (result eip.CommitWriterResult, err error) {
	defer s.hintForTransfer(&err)
	result.Uploaded = p.Uploaded
	err = s.Transfers.Commit(p.Writer, p.Uploaded, func(sink transfer.Sink) error {
		st, isFile := sink.(upload)
		if !isFile {
			return eip.Errorf(eip.InvalidHandle, "that writer is committed with %s", eip.ExtTreeWrite.Name)
		}
		// A commit runs to its end even if the session closes, unless it has to wait for the lock.
		uncancelled := context.WithoutCancel(ctx)
		unlock, err := s.lockAll(uncancelled, ctx, s.changeOf(st.to.Entry))
		if err != nil {
			return err
		}
		defer unlock()
		result.Info, err = st.publish(uncancelled, nil)
		if errors.Is(err, eip.NotFoundOrDenied) {
			return conflict("%s has gone since the writer was opened", &st.to.Entry)
		}
		return err
	})
	return result, err
}

func (s *session) abortWriter(_ context.Context, p *eip.AbortWriterParams) (eip.AbortWriterResult, error) {
	status, err := s.Transfers.Abort(p.Writer)
	return eip.AbortWriterResult{Status: status}, err
}

// hintForTransfer changes the retry hints that differ for readers and writers, which must be opened anew.
func (s *session) hintForTransfer(err *error) {
	if *err == nil {
		return
	}
	switch failure := wire.Error(s.OS, "path", *err); failure.Data.Type {
	case eip.Conflict, eip.ProviderUnavailable:
		*err = failure.WithRetry(eip.RetryAfterRefresh)
	case eip.QuotaExceeded:
		*err = failure.WithRetry(eip.RetryAfterCapacity)
	}
}
