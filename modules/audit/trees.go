package audit

import (
	"slices"

	"a13n-envd/eip"
	"a13n-envd/modules/audit/trail"
)

// entryFailed stands for the error of one entry of a batch, which has a message and no type.
const entryFailed = "entry_failed"

func treeRead(p *eip.TreeOpenReaderParams, r *eip.TreeOpenReaderResult) (records []trail.Record) {
	if r.Reader == "" && len(r.Failures) == 0 && len(r.Files) == 0 {
		return file(trail.Read, p.Root, 0)
	}
	for _, entry := range r.Files {
		records = append(records, file(trail.Read, p.Path(entry.Path), 0)...)
	}
	for _, failure := range r.Failures {
		records = append(records, trail.Record{Type: trail.File, Action: trail.Read, Path: string(p.Path(failure.Path)), Error: entryFailed})
	}
	return records
}

func treeWritten(p *eip.TreeWriteParams, r *eip.TreeWriteResult) (records []trail.Record) {
	failures := map[string]string{}
	for _, failure := range r.Failures {
		failures[failure.Path] = entryFailed
	}
	for _, entry := range slices.Concat(p.Folders, p.Entries) {
		record := trail.Record{Type: trail.File, Action: trail.Write, Path: string(p.Path(entry.Path)), Error: failures[entry.Path]}
		switch entry.Kind {
		case eip.KindDirectory:
			record.Action = trail.Mkdir
		case eip.KindSymlink:
			record.Action, record.To = trail.Link, entry.Target
		default:
			record.Bytes = entry.Size
		}
		records = append(records, record)
	}
	return records
}
