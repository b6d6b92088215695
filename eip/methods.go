package eip

import (
	"reflect"
	"slices"
	"strings"
)

// Class says where a method is addressed and how long its operation is remembered.
type Class int

// The classes of method.
const (
	// DeviceScoped methods name no session.
	DeviceScoped Class = iota
	// Unrecorded methods name a session, and have no call context.
	Unrecorded
	// ActiveOnly operations are known only until they are answered.
	ActiveOnly
	// TerminalEvidence operations keep their answer and receipt, so that a repeat runs nothing.
	TerminalEvidence
)

// ExtensionPrefix starts the name of each method that is this daemon's own. Those are never advertised,
// since Hosts refuse a name that they do not know; [ExtDescribe] lists them.
const ExtensionPrefix = "ext."

// Signature is a method without its types.
type Signature struct {
	Name  string
	Class Class
}

// IsExtension reports whether the method is this daemon's own.
func (s Signature) IsExtension() bool { return strings.HasPrefix(s.Name, ExtensionPrefix) }

// Method is a method that takes P and returns R. A module may declare an extension of its own as a literal.
type Method[P, R any] Signature

// Methods of the device.
var (
	Initialize     = define[InitializeParams, InitializeResult]("initialize", DeviceScoped)
	DeviceDescribe = define[Empty, DeviceDescribeResult]("device.describe", DeviceScoped)
	DeviceMetrics  = define[Expectation, DeviceMetricsResult]("device.metrics", DeviceScoped)
	DirectoryList  = define[DirectoryListParams, DirectoryListResult]("directory.list", DeviceScoped)
	SessionOpen    = define[SessionOpenParams, SessionResult]("session.open", DeviceScoped)
	ExtDescribe    = define[Empty, ExtDescribeResult]("ext.describe", DeviceScoped)
)

// Methods of a session itself.
var (
	SessionAttach        = define[Empty, SessionResult]("session.attach", Unrecorded)
	SessionKeepalive     = define[Empty, SessionKeepaliveResult]("session.keepalive", Unrecorded)
	SessionClose         = define[Empty, SessionCloseResult]("session.close", Unrecorded)
	EgressUpdate         = define[EgressUpdateParams, EgressUpdateResult]("egress.update", Unrecorded)
	EnvironmentDescribe  = define[ContextParams, SessionResult]("environment.describe", ActiveOnly)
	EnvironmentReadiness = define[ContextParams, ReadinessResult]("environment.readiness", ActiveOnly)
	OperationCancel      = define[OperationCancelParams, OperationCancelResult]("operation.cancel", ActiveOnly)
	ReceiptGet           = define[ReceiptGetParams, ReceiptGetResult]("receipt.get", ActiveOnly)
)

// Methods for commands, their output and their ports.
var (
	ShellExec         = define[CommandParams, ShellExecResult]("shell.exec", TerminalEvidence)
	ProcessStart      = define[CommandParams, ProcessChangeResult]("process.start", TerminalEvidence)
	ProcessInspect    = define[ProcessParams, ProcessResult]("process.inspect", ActiveOnly)
	ProcessWait       = define[ProcessWaitParams, ProcessResult]("process.wait", ActiveOnly)
	ProcessWriteStdin = define[WriteStdinParams, WriteStdinResult]("process.write_stdin", TerminalEvidence)
	ProcessCloseStdin = define[ProcessParams, CloseStdinResult]("process.close_stdin", TerminalEvidence)
	ProcessSignal     = define[ProcessSignalParams, ProcessSignalResult]("process.signal", TerminalEvidence)
	ProcessKill       = define[ProcessParams, ProcessChangeResult]("process.kill", TerminalEvidence)
	ProcessRelease    = define[ProcessParams, ReleaseResult]("process.release", TerminalEvidence)
	ExtProcessStart   = define[StreamingStartParams, ProcessChangeResult]("ext.process_start", TerminalEvidence)
	ExtProcessRead    = define[ProcessReadParams, ProcessReadResult]("ext.process_read", ActiveOnly)
	ExtProcessWrite   = define[StreamWriteParams, StreamWriteResult]("ext.process_write", ActiveOnly)
	ExtProcessHangUp  = define[HangUpParams, Empty]("ext.process_hang_up", ActiveOnly)
	ExtProcessExit    = define[ProcessParams, ProcessExitResult]("ext.process_exit", ActiveOnly)
	ExtTerminalStart  = define[TerminalStartParams, ProcessChangeResult]("ext.terminal_start", TerminalEvidence)
	ExtTerminalResize = define[TerminalResizeParams, Empty]("ext.terminal_resize", ActiveOnly)
	OutputRead        = define[OutputReadParams, OutputReadResult]("output.read", ActiveOnly)
	OutputRelease     = define[OutputReleaseParams, ReleaseResult]("output.release", TerminalEvidence)
	PortInspect       = define[PortInspectParams, PortResult]("port.inspect", ActiveOnly)
	PortWait          = define[PortWaitParams, PortResult]("port.wait", ActiveOnly)
	ExtPortsOpen      = define[PortsOpenParams, PortsOpenResult]("ext.ports_open", TerminalEvidence)
	ExtPortsRead      = define[StreamReadParams, StreamReadResult]("ext.ports_read", ActiveOnly)
	ExtPortsWrite     = define[StreamWriteParams, StreamWriteResult]("ext.ports_write", ActiveOnly)
)

// Methods for the command of a local run.
var (
	ExtForegroundStart  = define[ForegroundStartParams, ProcessChangeResult]("ext.foreground_start", TerminalEvidence)
	ExtForegroundStop   = define[ProcessParams, ForegroundStop]("ext.foreground_stop", ActiveOnly)
	ExtForegroundSignal = define[ForegroundSignalParams, Empty]("ext.foreground_signal", ActiveOnly)
)

// Methods for files.
var (
	FileStat         = define[FileStatParams, FileStatResult]("file.stat", ActiveOnly)
	FileReadText     = define[FileReadTextParams, FileReadTextResult]("file.read_text", ActiveOnly)
	FileList         = define[FileListParams, FileListResult]("file.list", ActiveOnly)
	FileFind         = define[FileFindParams, FileListResult]("file.find", ActiveOnly)
	FileSearch       = define[FileSearchParams, FileSearchResult]("file.search", ActiveOnly)
	FileWriteText    = define[FileWriteTextParams, FileWriteTextResult]("file.write_text", TerminalEvidence)
	FilePatchText    = define[FilePatchTextParams, FilePatchTextResult]("file.patch_text", TerminalEvidence)
	FileMkdir        = define[FileMkdirParams, FileMkdirResult]("file.mkdir", TerminalEvidence)
	FileCopy         = define[FileRelocateParams, FileCopyResult]("file.copy", TerminalEvidence)
	FileMove         = define[FileRelocateParams, FileMoveResult]("file.move", TerminalEvidence)
	FileRemove       = define[FileRemoveParams, FileRemoveResult]("file.remove", TerminalEvidence)
	FileOpenReader   = define[OpenReaderParams, OpenReaderResult]("file.open_reader", ActiveOnly)
	FileCloseReader  = define[CloseReaderParams, CloseReaderResult]("file.close_reader", ActiveOnly)
	FileOpenWriter   = define[OpenWriterParams, OpenWriterResult]("file.open_writer", ActiveOnly)
	FileCommitWriter = define[CommitWriterParams, CommitWriterResult]("file.commit_writer", TerminalEvidence)
	FileAbortWriter  = define[AbortWriterParams, AbortWriterResult]("file.abort_writer", ActiveOnly)
)

// Methods for the desktop.
var (
	ComputerDescribe         = define[ContextParams, ComputerDescribeResult]("computer.describe", ActiveOnly)
	ComputerObserve          = define[ObserveParams, ObserveResult]("computer.observe", ActiveOnly)
	ComputerZoom             = define[ZoomParams, ZoomResult]("computer.zoom", ActiveOnly)
	ComputerCloseObservation = define[CloseReaderParams, CloseReaderResult]("computer.close_observation", ActiveOnly)
	ComputerMove             = define[MoveParams, ActionResult]("computer.move", TerminalEvidence)
	ComputerClick            = define[ClickParams, ActionResult]("computer.click", TerminalEvidence)
	ComputerDrag             = define[DragParams, ActionResult]("computer.drag", TerminalEvidence)
	ComputerScroll           = define[ScrollParams, ActionResult]("computer.scroll", TerminalEvidence)
	ComputerPressKeys        = define[PressKeysParams, ActionResult]("computer.press_keys", TerminalEvidence)
	ComputerTypeText         = define[TextParams, ActionResult]("computer.type_text", TerminalEvidence)
	ComputerReadClipboard    = define[ReadClipboardParams, ReadClipboardResult]("computer.read_clipboard", ActiveOnly)
	ComputerWriteClipboard   = define[TextParams, WriteClipboardResult]("computer.write_clipboard", TerminalEvidence)
)

// Signature returns the method's name and class.
func (m Method[P, R]) Signature() Signature { return Signature(m) }

// Row is a [Method] in the table of all of them.
type Row struct {
	Signature
	params, result reflect.Type
}

// table is filled in as the variables above are defined, and never changes afterwards.
var table []Row

func define[P, R any](name string, class Class) Method[P, R] {
	table = append(table, Row{Signature{name, class}, reflect.TypeFor[P](), reflect.TypeFor[R]()})
	return Method[P, R]{name, class}
}

// Zero returns pointers to new parameters and a new result.
func (r Row) Zero() (params, result any) {
	return reflect.New(r.params).Interface(), reflect.New(r.result).Interface()
}

// Methods lists every method of the protocol, extensions included.
func Methods() []Row { return slices.Clone(table) }

// Lookup finds a method by name.
func Lookup(name string) (Row, bool) {
	for _, method := range table {
		if method.Name == name {
			return method, true
		}
	}
	return Row{}, false
}
