// Package trail is the audit trail as it is stored: JSON lines in numbered files, which several daemons
// may append to, with one chain of hashes through them all. docs/audit.md describes the format.
package trail

import "time"

// Version is that of the records that this release writes. New types and members do not change it.
const Version = 1

// Type says what a record tells of.
type Type string

// The types of record.
const (
	// Header begins each file.
	Header Type = "header"
	Lost   Type = "lost"
	// Refused counts the requests that a required trail turned away while it could not be written.
	Refused      Type = "refused"
	DaemonStart  Type = "daemon_start"
	DaemonStop   Type = "daemon_stop"
	SessionOpen  Type = "session_open"
	SessionClose Type = "session_close"
	Policy       Type = "policy"
	CommandStart Type = "command_start"
	CommandEnd   Type = "command_end"
	Signal       Type = "signal"
	File         Type = "file"
	Egress       Type = "egress"
	Port         Type = "port"
	Desktop      Type = "desktop"
	// Request is one that has no type of its own, or was refused before its parameters were read.
	Request Type = "request"
)

// The actions of a [File] record.
const (
	Read   = "read"
	List   = "list"
	Search = "search"
	Write  = "write"
	Append = "append"
	Edit   = "edit"
	Mkdir  = "mkdir"
	Link   = "link"
	Copy   = "copy"
	Move   = "move"
	Remove = "remove"
)

// UnknownOutcome is the error of a change that failed, and may have been made in part or whole.
const UnknownOutcome = "unknown_outcome"

// Record is one line of the trail, less its hash. Its type says which members it has.
type Record struct {
	Version int       `json:"v"`
	Time    time.Time `json:"time"`
	Type    Type      `json:"type"`
	// Daemon names one run of a daemon, on the records that belong to no session, and on a session's first.
	Daemon  string `json:"daemon,omitzero"`
	Session string `json:"session,omitzero"`
	Action  string `json:"action,omitzero"`

	// Number is a file's own, and Previous the last hash of the file before it.
	Number   int    `json:"number,omitzero"`
	Previous string `json:"previous,omitzero"`

	Program  *Program  `json:"program,omitzero"`
	Caller   *Caller   `json:"caller,omitzero"`
	Boundary *Boundary `json:"boundary,omitzero"`
	// Allowed lists the hosts of an egress policy. It is "*" alone for every public name.
	Allowed []string `json:"allowed,omitempty"`
	// Private lists the private names, addresses and ranges that the device's owner allows.
	Private []string `json:"private,omitempty"`

	Handle string `json:"handle,omitzero"`
	// A command has Words or a Script, of which CutBytes were too many to keep.
	Words    []string `json:"words,omitempty"`
	Script   string   `json:"script,omitzero"`
	CutBytes int      `json:"cut_bytes,omitzero"`
	Dir      string   `json:"dir,omitzero"`
	// Variables and Secrets hold names, never values.
	Variables []string `json:"variables,omitempty"`
	Secrets   []string `json:"secrets,omitempty"`

	Ending     string `json:"ending,omitzero"`
	ExitCode   *int32 `json:"exit_code,omitzero"`
	Signal     string `json:"signal,omitzero"`
	DurationMS int64  `json:"duration_ms,omitzero"`

	Host string `json:"host,omitzero"`
	Port uint16 `json:"port,omitzero"`
	// OuterPort is on the client's machine.
	OuterPort uint16 `json:"outer_port,omitzero"`
	Method    string `json:"method,omitzero"`
	Path      string `json:"path,omitzero"`
	To        string `json:"to,omitzero"`
	Bytes     uint64 `json:"bytes,omitzero"`
	Count     uint64 `json:"count,omitzero"`

	// Stage says how far an egress record's traffic got.
	Stage string `json:"stage,omitzero"`
	Cause string `json:"cause,omitzero"`
	// Error is empty if what the record tells of succeeded, or was allowed.
	Error string `json:"error,omitzero"`
}

// Program is a running daemon.
type Program struct {
	PID int `json:"pid"`
	// Command is such as "connect" or "run", and empty for a plain daemon.
	Command string `json:"command,omitzero"`
	Carrier string `json:"carrier"`
	// Host is the saved Host that connect serves.
	Host   string `json:"host,omitzero"`
	Device string `json:"device"`
}

// Caller is who opened a session.
type Caller struct {
	// Host is as in [Program].
	Host    string `json:"host,omitzero"`
	Carrier string `json:"carrier"`
	Address string `json:"address,omitzero"`
	// Client is what the caller says that it is.
	Client string `json:"client,omitzero"`
}

// Boundary is what confines a session.
type Boundary struct {
	Sandbox bool     `json:"sandbox"`
	Read    []string `json:"read,omitempty"`
	Write   []string `json:"write,omitempty"`
	Network string   `json:"network"`
	UID     *uint32  `json:"uid,omitzero"`
	// Sudo is set if commands may gain privileges.
	Sudo bool `json:"sudo"`
}

// ChangesFiles reports whether the record is of a change to a file, made or only tried.
func (r *Record) ChangesFiles() bool {
	return r.Type == File && r.Action != Read && r.Action != List && r.Action != Search
}

// isRoutine reports whether the record may wait a moment to be written with others: it comes in floods,
// or changes nothing.
func (r *Record) isRoutine() bool {
	return r.Type == File && !r.ChangesFiles() || r.Type == Egress || r.Type == Request || r.Type == CommandEnd || r.Type == SessionOpen
}
