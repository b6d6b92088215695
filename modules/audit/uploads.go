package audit

import (
	"cmp"

	"a13n-envd/eip"
	"a13n-envd/internal/events"
	"a13n-envd/modules/audit/trail"
)

// maxUploads bounds those that are remembered, since no event tells of one that was abandoned.
const maxUploads = 1024

// uploadOpened records only a failure, since an upload changes nothing until it is committed.
func (a *auditor) uploadOpened(e *events.RequestAnswered) []trail.Record {
	p := e.Params.(*eip.OpenWriterParams)
	record := trail.Record{Type: trail.File, Action: writeAction(p.Mode), Path: string(p.Path)}
	if e.Error != nil {
		return []trail.Record{record}
	}
	a.inSession(e.Session, func(s *session) {
		if len(s.uploads) >= maxUploads {
			clear(s.uploads)
		}
		s.uploads[resultOf[eip.OpenWriterResult](e).Writer] = record
	})
	return nil
}

func (a *auditor) uploadCommitted(e *events.RequestAnswered) []trail.Record {
	writer, result := e.Params.(*eip.CommitWriterParams).Writer, resultOf[eip.CommitWriterResult](e)
	var opened trail.Record
	a.inSession(e.Session, func(s *session) {
		opened = s.uploads[writer]
		delete(s.uploads, writer)
	})
	return file(cmp.Or(opened.Action, trail.Write), cmp.Or(eip.Path(opened.Path), result.Info.Path), result.TransferredBytes)
}
