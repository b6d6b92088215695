package events

import (
	"time"

	"a13n-envd/eip"
)

// Peer is the other end of a connection.
type Peer struct {
	// Carrier is how it is reached, such as "stdio" or "http".
	Carrier string
	// Address is its host and port, if the carrier has those.
	Address string
}

// Connected is a new connection to a front end. The peer may be yet to authenticate.
type Connected struct{ Peer Peer }

// Disconnected is the end of one.
type Disconnected struct{ Peer Peer }

// SessionOpened comes before the session's first request.
type SessionOpened struct {
	Peer       Peer
	Descriptor *eip.SessionDescriptor
}

// SessionClosed comes once the session's commands have been ended.
type SessionClosed struct {
	Session eip.ID
	Cause   string
}

// Request is what is known of a request.
type Request struct {
	Peer Peer
	// Session is empty unless the request named a session that is open.
	Session eip.ID
	// Method is empty if there is no such method.
	Method string
	// Params points to the method's parameters, or is nil if they were not read. They hold contents and secrets.
	Params any
}

// RequestStarting is announced before a handler runs, and may be refused.
type RequestStarting struct{ Request }

// RequestAnswered comes for every request, just before its answer is sent.
type RequestAnswered struct {
	Request
	// Ran is false for a request that was refused, or answered from the ledger.
	Ran bool
	// Result points to the method's result if it ran and succeeded.
	Result   any
	Error    *eip.Error
	Duration time.Duration
}

// Command identifies a command.
type Command struct{ Session, Handle eip.ID }

// CommandStarting is announced before a command runs, and may be refused.
type CommandStarting struct {
	Command
	Request *eip.CommandRequest
	// Dir is the folder that it runs in.
	Dir string
}

// CommandEnded follows every CommandStarting.
type CommandEnded struct {
	Command
	Status eip.ProcessStatus
	// StartFailure is set, and Status is empty, if the command never ran.
	StartFailure error
}

// The values of Egress.Protocol.
const (
	DNS  = "dns"
	TCP  = "tcp"
	UDP  = "udp"
	HTTP = "http"
)

// The values of Egress.Stage.
const (
	// StageInspected is a connection that ends at the daemon. Only its requests go on.
	StageInspected = "inspected"
	// StageSending is a request that was allowed and got no reply, and StageReply one whose reply was refused.
	StageSending = "sending"
	StageReply   = "reply"
)

// Egress is a name lookup, connection or HTTP request by a session whose network is controlled. A request is
// published before it is sent, and again with a Refusal if it then fails.
type Egress struct {
	Session  eip.ID
	Protocol string
	Host     string
	// Port is 0 for a lookup.
	Port uint16
	// Method and Path are set for an HTTP request. The path has no query.
	Method, Path string
	// Secrets names those that were put into the request.
	Secrets []string
	// Stage says how far it got, where that is not plain.
	Stage string
	// Refusal is empty if it was allowed, and otherwise a word such as "not_allowed". Detail says it as a sentence.
	Refusal, Detail string
	// Remedy is the flag that would allow it, such as "--allow-host example.com", if there is one.
	Remedy string
}

// Port is announced before one of a session's loopback ports is joined to one on its client's machine, and
// may be refused. It lasts until the session closes.
type Port struct {
	Session eip.ID
	// Direction is "publish" if the server is in the session, and "forward" if it is on the client's machine.
	Direction string
	// Inner is the port in the session, and Outer the one that the client says it uses.
	Inner, Outer uint16
}
