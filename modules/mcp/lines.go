package mcp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"a13n-envd/platform"
)

const maxLineBytes = sdk.DefaultMaxLineLength

// checkedLines passes on the lines that are JSON-RPC messages, and answers the others with an error.
// The SDK would end the server at the first of those, and every command with it.
type checkedLines struct {
	io.Closer
	in       *bufio.Reader
	out      io.Writer
	protocol *sdk.Server
	// unread is the rest of a line that has been checked.
	unread []byte
}

func (c *checkedLines) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		line, tooLong, err := c.readLine()
		if err != nil {
			return 0, err
		}
		switch {
		case tooLong:
			err = c.refuse(nil, jsonrpc.CodeInvalidRequest, fmt.Sprintf("a message may have at most %d bytes", maxLineBytes))
		case len(line) > 0:
			err = c.check(line)
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// readLine returns a line without the space around it. It keeps none of one that is too long.
func (c *checkedLines) readLine() (line []byte, tooLong bool, err error) {
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = c.in.ReadSlice('\n')
		tooLong = tooLong || len(line)+len(part) > maxLineBytes
		if !tooLong {
			line = append(line, part...)
		}
	}
	if errors.Is(err, io.EOF) && len(line) > 0 {
		err = nil
	}
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte(platform.ByteOrderMark))), tooLong, err
}

// check leaves a good line to be read, and answers a bad one.
func (c *checkedLines) check(line jsontext.Value) error {
	if !line.IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) {
		return c.refuse(nil, jsonrpc.CodeParseError, "the line is not JSON; send one whole message a line")
	}
	switch {
	case line.Kind() == '[' && c.takesBatches():
		if !isBatch(line) {
			return c.refuse(nil, jsonrpc.CodeInvalidRequest, "a batch holds one or more valid messages, and no id twice")
		}
	case line.Kind() != '{':
		return c.refuse(nil, jsonrpc.CodeInvalidRequest, "a message is one JSON object; only the revision "+batchRevision+" has batches")
	default:
		if _, err := jsonrpc.DecodeMessage(line); err != nil {
			return c.refuse(idOf(line), jsonrpc.CodeInvalidRequest, `a request needs "jsonrpc": "2.0", a method's name, and a string or an integer as its id`)
		}
	}
	c.unread = append(line, '\n')
	return nil
}

// batchRevision is the one revision of MCP that has batches.
const batchRevision = "2025-03-26"

func (c *checkedLines) takesBatches() bool {
	for session := range c.protocol.Sessions() {
		if asked := session.InitializeParams(); asked != nil && asked.ProtocolVersion == batchRevision {
			return true
		}
	}
	return false
}

func isBatch(line jsontext.Value) bool {
	var members []jsontext.Value
	if json.Unmarshal(line, &members, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) != nil {
		return false
	}
	seen := map[jsonrpc.ID]bool{}
	for _, member := range members {
		message, err := jsonrpc.DecodeMessage(member)
		if err != nil {
			return false
		}
		if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
			if seen[request.ID] {
				return false
			}
			seen[request.ID] = true
		}
	}
	return len(members) > 0
}

// idOf is nil unless the message has an id that an answer can repeat.
func idOf(message jsontext.Value) jsontext.Value {
	var found struct {
		ID jsontext.Value `json:"id"`
	}
	if json.Unmarshal(message, &found) != nil || found.ID.Kind() != '"' && found.ID.Kind() != '0' {
		return nil
	}
	return found.ID
}

// refuse answers with one write, so that it cannot mix with one of the SDK's.
func (c *checkedLines) refuse(id jsontext.Value, code int, message string) error {
	answer, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": code, "message": message}}, json.Deterministic(true))
	if err == nil {
		_, err = c.out.Write(append(answer, '\n'))
	}
	return err
}
