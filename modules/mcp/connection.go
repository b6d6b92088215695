package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// batchRevision is the one revision of MCP that has batches.
	batchRevision = "2025-03-26"
	// From silentRevision on, a cancelled call gets no answer.
	silentRevision = "2026-07-28"
	// lastWritesTimeout is how long the changes that came before the end of the input may take.
	lastWritesTimeout = 5 * time.Second
)

// connection is the SDK's transport over lines of JSON. The SDK's own would end the server at the first bad
// line, and every command with it, and does not tell in which order calls arrived.
type connection struct {
	in       *bufio.Reader
	out      io.Writer
	protocol *sdk.Server
	order    order
	// unread is the rest of a batch.
	unread []jsonrpc.Message
	// failed gets the error of a write, which a read that waits for the client would not notice.
	failed chan error

	mu         sync.Mutex
	unanswered map[jsonrpc.ID]*call
}

type call struct {
	// turn is nil unless it is a tool's.
	turn *turn
	// batch, unless it is nil, takes the answer at the index.
	batch     *batch
	index     int
	cancelled bool
}

type batch struct {
	answers [][]byte
	missing int
}

func newConnection(protocol *sdk.Server, in io.Reader, out io.Writer) *connection {
	return &connection{
		in: bufio.NewReaderSize(in, 64<<10), out: out, protocol: protocol,
		failed: make(chan error, 1), unanswered: map[jsonrpc.ID]*call{},
	}
}

func (c *connection) Connect(context.Context) (sdk.Connection, error) { return c, nil }
func (*connection) SessionID() string                                 { return "" }
func (*connection) Close() error                                      { return nil }

func (c *connection) Read(ctx context.Context) (_ jsonrpc.Message, err error) {
	for err == nil && len(c.unread) == 0 {
		c.unread, err = c.readMessages()
	}
	if errors.Is(err, io.EOF) {
		ctx, cancel := context.WithTimeout(ctx, lastWritesTimeout)
		defer cancel()
		// The server ends either way.
		_ = c.order.join().await(ctx)
	}
	if err != nil {
		return nil, err
	}
	next := c.unread[0]
	c.unread = c.unread[1:]
	return next, nil
}

// admit notes the calls of one line. It admits none if one has the id of a call that is yet to be answered.
func (c *connection) admit(messages []jsonrpc.Message, inBatch bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	var requests []*jsonrpc.Request
	ids := map[jsonrpc.ID]bool{}
	for _, message := range messages {
		if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
			if ids[request.ID] || c.unanswered[request.ID] != nil {
				return false
			}
			ids[request.ID], requests = true, append(requests, request)
		}
	}
	var together *batch
	if inBatch {
		together = &batch{answers: make([][]byte, len(requests)), missing: len(requests)}
	}
	for i, request := range requests {
		c.unanswered[request.ID] = &call{batch: together, index: i}
		if request.Method == "tools/call" {
			c.unanswered[request.ID].turn = c.order.join()
		}
	}
	return true
}

func (c *connection) turnOf(id jsonrpc.ID) *turn {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unanswered[id].turn
}

// DropResponse is how the SDK tells that the client has cancelled a call.
func (c *connection) DropResponse(id jsonrpc.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call := c.unanswered[id]; call != nil {
		call.cancelled = true
	}
}

func (c *connection) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if response, ok := message.(*jsonrpc.Response); ok {
		var answered *call
		if answered, line = c.answer(response.ID, line); answered.turn != nil {
			defer answered.turn.pass()
		}
		if line == nil || answered.cancelled && c.revision() >= silentRevision {
			return err
		}
	}
	if err != nil {
		return err
	}
	return c.writeLine(line)
}

// answer forgets a call, and returns the line to send, which is nil while its batch is not whole.
func (c *connection) answer(id jsonrpc.ID, text []byte) (answered *call, line []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	answered = c.unanswered[id]
	delete(c.unanswered, id)
	b := answered.batch
	if b == nil {
		return answered, text
	}
	b.answers[answered.index] = text
	if b.missing--; b.missing > 0 {
		return answered, nil
	}
	return answered, slices.Concat([]byte("["), bytes.Join(b.answers, []byte(",")), []byte("]"))
}

// writeLine makes one write, so that lines cannot mix.
func (c *connection) writeLine(line []byte) error {
	_, err := c.out.Write(append(line, '\n'))
	if err != nil {
		select {
		case c.failed <- err:
		default:
		}
	}
	return err
}

// revision is the one that the client asked for, or "" before it has.
func (c *connection) revision() string {
	for session := range c.protocol.Sessions() {
		if asked := session.InitializeParams(); asked != nil {
			return asked.ProtocolVersion
		}
	}
	return ""
}
