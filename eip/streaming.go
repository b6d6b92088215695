package eip

// OutputMode says what the daemon does with output that nobody has read yet. With none, it keeps all of it,
// and stops a command that passes max_output_bytes_per_stream. In either mode below, neither output nor
// stdin has a ceiling.
type OutputMode string

// The output modes.
const (
	// OutputPaced is like a pipe: a command waits while its reader is behind, and what has been read is gone.
	OutputPaced OutputMode = "paced"
	// OutputEnds never holds a command up, even if nobody reads. Of each stream it keeps the first
	// [OutputHeadBytes] and the latest [OutputTailBytes], and drops the middle. Reading consumes nothing.
	OutputEnds OutputMode = "ends"
)

func (OutputMode) values() []string { return names(OutputPaced, OutputEnds) }

// What [OutputEnds] keeps of a stream.
const (
	OutputHeadBytes = 256 << 10
	OutputTailBytes = 1 << 20
)

// StreamingStartParams start a command whose output is read with [ExtProcessRead].
type StreamingStartParams struct {
	CommandParams
	Output OutputMode `eip:"output"`
	// Terminal gives the command one of this size, as [ExtTerminalStart] does.
	Terminal *TerminalSize `eip:"terminal"`
}

// ProcessReadParams ask for both streams of any command, and its status. The call waits up to WaitMS for a
// new byte or the command's end. For paced output, the offsets also say that all before them has arrived.
type ProcessReadParams struct {
	ProcessParams
	StdoutOffset uint64 `eip:"stdout_offset,default"`
	StderrOffset uint64 `eip:"stderr_offset,default"`
	WaitMS       uint64 `eip:"wait_ms,default"`
}

// HangUpParams name an output whose reader has gone. The daemon closes its end of that pipe, so that the
// command's next write to it fails. What was in the pipe can still be read.
type HangUpParams struct {
	ProcessParams
	Output ID `eip:"output"`
}

// ProcessReadResult is a page of each stream, and the status from just before they were read.
type ProcessReadResult struct {
	Status ProcessStatus `eip:"status"`
	Stdout OutputPage    `eip:"stdout"`
	Stderr OutputPage    `eip:"stderr"`
}

// Finished reports whether the command has ended and nothing follows these pages.
func (r *ProcessReadResult) Finished() bool {
	return r.Status.Phase != PhaseRunning && r.Stdout.Next() >= r.Stdout.End && r.Stderr.Next() >= r.Stderr.End
}

// OutputPage is a run of a stream's bytes.
type OutputPage struct {
	// Offset is where Data starts. It is past the offset asked for if the bytes between were dropped.
	Offset uint64 `eip:"offset"`
	Data   []byte `eip:"data"`
	// End is the offset of the stream's end so far.
	End uint64 `eip:"end"`
}

// Next is the offset to ask for next.
func (p *OutputPage) Next() uint64 { return p.Offset + uint64(len(p.Data)) }

// StreamWriteParams add to the stream that Handle names. Bytes that it has taken before are skipped, so a
// repeat is harmless. Close ends the stream, once all of Data has been taken.
type StreamWriteParams struct {
	CallContext `eip:"context"`
	Handle      ID     `eip:"handle"`
	Offset      uint64 `eip:"offset"`
	Data        []byte `eip:"data"`
	Close       bool   `eip:"close,default"`
}

// StreamWriteResult says where to go on. A full stream takes only a part, after a few seconds.
type StreamWriteResult struct {
	NextOffset uint64 `eip:"next_offset"`
	// Closed is set once the stream takes no more.
	Closed bool `eip:"closed,default"`
}

// StreamReadParams ask for a duplex stream's bytes from Offset, and say that all before it have arrived.
// The call waits up to WaitMS for one.
type StreamReadParams struct {
	CallContext `eip:"context"`
	Handle      ID     `eip:"handle"`
	Offset      uint64 `eip:"offset"`
	WaitMS      uint64 `eip:"wait_ms,default"`
}

// StreamReadResult is the bytes at the offset asked for. Closed is set if there will be none.
type StreamReadResult struct {
	Data   []byte `eip:"data"`
	Closed bool   `eip:"closed,default"`
}
