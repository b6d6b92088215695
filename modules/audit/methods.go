package audit

import (
	"maps"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/internal/events"
	"a13n-envd/internal/refusals"
	"a13n-envd/modules/audit/trail"
)

// describer makes the records of a request that ran, whether or not it succeeded.
type describer func(*auditor, *events.RequestAnswered) []trail.Record

// recorded has a row for each method that leaves a record. A describer takes nothing from a request but what
// it names, so no content can reach the trail by being added to the protocol.
var recorded = merge(
	row(eip.SessionOpen, func(_ *eip.SessionOpenParams, opened *eip.SessionResult) []trail.Record {
		return onlyIfFailed(opened.Descriptor.SessionID == "", trail.Record{Type: trail.Request, Method: eip.SessionOpen.Name})
	}),
	each(func(a *auditor, e *events.RequestAnswered) []trail.Record {
		record := trail.Record{Type: trail.Policy}
		if updated, ok := e.Result.(*eip.EgressUpdateResult); ok {
			a.describePolicy(&record, &updated.Egress)
		}
		return []trail.Record{record}
	}, eip.EgressUpdate.Name),

	byEvents(eip.ShellExec.Name, eip.ProcessStart.Name, eip.ExtTerminalStart.Name, eip.ExtProcessStart.Name, eip.ExtForegroundStart.Name),
	row(eip.ProcessSignal, func(p *eip.ProcessSignalParams, _ *eip.ProcessSignalResult) []trail.Record {
		return signal(p.Handle, string(p.Signal))
	}),
	row(eip.ProcessKill, func(p *eip.ProcessParams, _ *eip.ProcessChangeResult) []trail.Record {
		return signal(p.Handle, string(eip.SignalKill))
	}),
	row(eip.ExtPortsOpen, func(_ *eip.PortsOpenParams, r *eip.PortsOpenResult) []trail.Record {
		return onlyIfFailed(r.Handle == "", trail.Record{Type: trail.Request, Method: eip.ExtPortsOpen.Name})
	}),
	row(eip.PortInspect, func(p *eip.PortInspectParams, _ *eip.PortResult) []trail.Record { return probe(p.Target) }),
	row(eip.PortWait, func(p *eip.PortWaitParams, _ *eip.PortResult) []trail.Record { return probe(p.Target) }),

	row(eip.DirectoryList, func(p *eip.DirectoryListParams, _ *eip.DirectoryListResult) []trail.Record {
		return file(trail.List, p.Path, 0)
	}),
	row(eip.FileList, func(p *eip.FileListParams, _ *eip.FileListResult) []trail.Record { return file(trail.List, p.Path, 0) }),
	row(eip.FileFind, func(p *eip.FileFindParams, _ *eip.FileListResult) []trail.Record { return file(trail.List, p.Root, 0) }),
	row(eip.FileSearch, func(p *eip.FileSearchParams, _ *eip.FileSearchResult) []trail.Record {
		return file(trail.Search, p.Root, 0)
	}),
	row(eip.FileReadText, func(p *eip.FileReadTextParams, _ *eip.FileReadTextResult) []trail.Record {
		return file(trail.Read, p.Path, 0)
	}),
	row(eip.FileOpenReader, func(p *eip.OpenReaderParams, _ *eip.OpenReaderResult) []trail.Record {
		return file(trail.Read, p.Path, 0)
	}),
	row(eip.FileWriteText, func(p *eip.FileWriteTextParams, r *eip.FileWriteTextResult) []trail.Record {
		return file(writeAction(p.Mode), p.Path, r.BytesWritten)
	}),
	row(eip.FilePatchText, func(p *eip.FilePatchTextParams, _ *eip.FilePatchTextResult) []trail.Record {
		return file(trail.Edit, p.Path, 0)
	}),
	row(eip.ExtFileEdit, func(p *eip.FileEditParams, _ *eip.FileEditResult) []trail.Record { return file(trail.Edit, p.Path, 0) }),
	row(eip.FileMkdir, mkdir),
	row(eip.FileCopy, func(p *eip.FileRelocateParams, _ *eip.FileCopyResult) []trail.Record { return relocate(trail.Copy, p) }),
	row(eip.FileMove, func(p *eip.FileRelocateParams, _ *eip.FileMoveResult) []trail.Record { return relocate(trail.Move, p) }),
	row(eip.FileRemove, func(p *eip.FileRemoveParams, r *eip.FileRemoveResult) []trail.Record {
		return []trail.Record{{Type: trail.File, Action: trail.Remove, Path: string(p.Path), Count: r.RemovedEntries}}
	}),
	each((*auditor).uploadOpened, eip.FileOpenWriter.Name),
	each((*auditor).uploadCommitted, eip.FileCommitWriter.Name),

	row(eip.ExtTreeList, func(p *eip.TreeListParams, _ *eip.TreeListResult) []trail.Record { return file(trail.List, p.Root, 0) }),
	row(eip.ExtTreeCompare, func(p *eip.TreeCompareParams, _ *eip.TreeCompareResult) []trail.Record {
		return file(trail.List, p.Root, 0)
	}),
	row(eip.ExtTreeOpenReader, treeRead),
	row(eip.ExtTreeOpenWriter, func(p *eip.TreeOpenWriterParams, r *eip.OpenWriterResult) []trail.Record {
		return onlyIfFailed(r.Writer == "", trail.Record{Type: trail.File, Action: trail.Write, Path: string(p.Root)})
	}),
	row(eip.ExtTreeWrite, treeWritten),

	desktop(
		eip.ComputerObserve.Name, eip.ComputerZoom.Name, eip.ComputerMove.Name, eip.ComputerClick.Name, eip.ComputerDrag.Name,
		eip.ComputerScroll.Name, eip.ComputerPressKeys.Name, eip.ComputerTypeText.Name,
		eip.ComputerReadClipboard.Name, eip.ComputerWriteClipboard.Name,
	),
)

// unrecorded has the methods that deliberately leave no record.
var unrecorded = set(
	// These keep up a connection or a session, or describe the device.
	eip.Initialize.Name, eip.DeviceDescribe.Name, eip.DeviceMetrics.Name, eip.ExtDescribe.Name, eip.SessionAttach.Name,
	eip.SessionKeepalive.Name, eip.EnvironmentDescribe.Name, eip.EnvironmentReadiness.Name, eip.ReceiptGet.Name, eip.ComputerDescribe.Name,
	// What these bring about is recorded when it happens.
	eip.SessionClose.Name, eip.OperationCancel.Name,
	// These attend to a command that has been recorded. Its input and output never are.
	eip.ProcessInspect.Name, eip.ProcessWait.Name, eip.ProcessWriteStdin.Name, eip.ProcessCloseStdin.Name, eip.ProcessRelease.Name,
	eip.ExtProcessExit.Name, eip.ExtTerminalResize.Name, eip.OutputRead.Name, eip.OutputRelease.Name,
	eip.ExtProcessRead.Name, eip.ExtProcessWrite.Name, eip.ExtProcessHangUp.Name,
	// These pass on the job control of run's own user.
	eip.ExtForegroundStop.Name, eip.ExtForegroundSignal.Name,
	// These carry the traffic of ports that have been recorded.
	eip.ExtPortsRead.Name, eip.ExtPortsWrite.Name,
	// This repeats refusals that have been recorded.
	refusals.Method.Name,
	// This reads no content.
	eip.FileStat.Name,
	// These end a transfer, and change nothing.
	eip.FileCloseReader.Name, eip.FileAbortWriter.Name, eip.ComputerCloseObservation.Name,
)

// stopping has the recorded methods by which a Host stops a command or takes access away.
var stopping = set(eip.ProcessSignal.Name, eip.ProcessKill.Name, eip.EgressUpdate.Name)

// isWork reports whether a method is refused while a trail that is required cannot be written.
func isWork(method string) bool { return !unrecorded[method] && !stopping[method] }

func set(names ...string) map[string]bool {
	all := map[string]bool{}
	for _, name := range names {
		all[name] = true
	}
	return all
}

func merge(rows ...map[string]describer) map[string]describer {
	all := map[string]describer{}
	for _, row := range rows {
		maps.Copy(all, row)
	}
	return all
}

// row gives describe an empty result if the request failed.
func row[P, R any](method eip.Method[P, R], describe func(*P, *R) []trail.Record) map[string]describer {
	return each(func(_ *auditor, e *events.RequestAnswered) []trail.Record {
		return describe(e.Params.(*P), resultOf[R](e))
	}, method.Name)
}

func resultOf[R any](e *events.RequestAnswered) *R {
	if result, ok := e.Result.(*R); ok {
		return result
	}
	return new(R)
}

func each(describe describer, methods ...string) map[string]describer {
	rows := map[string]describer{}
	for _, method := range methods {
		rows[method] = describe
	}
	return rows
}

// byEvents is for the methods whose work has events of its own.
func byEvents(methods ...string) map[string]describer {
	return each(func(*auditor, *events.RequestAnswered) []trail.Record { return nil }, methods...)
}

// desktop tells what kind of action it was, and nothing of where, or of what was typed or seen.
func desktop(methods ...string) map[string]describer {
	return each(func(_ *auditor, e *events.RequestAnswered) []trail.Record {
		return []trail.Record{{Type: trail.Desktop, Action: strings.TrimPrefix(e.Method, "computer.")}}
	}, methods...)
}

func onlyIfFailed(failed bool, record trail.Record) []trail.Record {
	if failed {
		return []trail.Record{record}
	}
	return nil
}

func signal(handle eip.ID, name string) []trail.Record {
	return []trail.Record{{Type: trail.Signal, Handle: string(handle), Signal: name}}
}

func probe(target eip.PortTarget) []trail.Record {
	return []trail.Record{{Type: trail.Port, Action: "probe", Port: target.Port}}
}

func file(action string, path eip.Path, bytes uint64) []trail.Record {
	return []trail.Record{{Type: trail.File, Action: action, Path: string(path), Bytes: bytes}}
}

func writeAction(mode eip.WriteMode) string {
	if mode == eip.WriteAppend {
		return trail.Append
	}
	return trail.Write
}

// mkdir leaves out a folder that was there already, as Hosts ask for before each write.
func mkdir(p *eip.FileMkdirParams, r *eip.FileMkdirResult) []trail.Record {
	if r.Info.Path != "" && r.CreatedDirectories == 0 {
		return nil
	}
	return file(trail.Mkdir, p.Path, 0)
}

func relocate(action string, p *eip.FileRelocateParams) []trail.Record {
	return []trail.Record{{Type: trail.File, Action: action, Path: string(p.Source), To: string(p.Destination)}}
}
