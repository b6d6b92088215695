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

// lenient leaves these faults to the tool that gets them, which can name the argument.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// readMessages returns those of the next line. It answers a bad line itself, and then returns none.
func (c *connection) readMessages() ([]jsonrpc.Message, error) {
	line, tooLong, err := c.readLine()
	switch {
	case err != nil:
		return nil, err
	case tooLong:
		return nil, c.refuse(nil, jsonrpc.CodeInvalidRequest, fmt.Sprintf("a message may have at most %d bytes", maxLineBytes))
	case len(line) == 0:
		return nil, nil
	case !line.IsValid(lenient):
		return nil, c.refuse(nil, jsonrpc.CodeParseError, "the line is not JSON; send one whole message a line")
	case line.Kind() == '[' && c.revision() == batchRevision:
		if messages := decodeBatch(line); len(messages) > 0 && c.admit(messages, true) {
			return messages, nil
		}
		return nil, c.refuse(nil, jsonrpc.CodeInvalidRequest, "a batch holds one or more valid messages, and no id that is in use")
	case line.Kind() != '{':
		return nil, c.refuse(nil, jsonrpc.CodeInvalidRequest, "a message is one JSON object; only the revision "+batchRevision+" has batches")
	}
	message, err := jsonrpc.DecodeMessage(line)
	if err != nil {
		return nil, c.refuse(idOf(line), jsonrpc.CodeInvalidRequest, `a request needs "jsonrpc": "2.0", a method's name, and a string or an integer as its id`)
	}
	if messages := []jsonrpc.Message{message}; c.admit(messages, false) {
		return messages, nil
	}
	// With its id, this would pass for the answer to the earlier call.
	return nil, c.refuse(nil, jsonrpc.CodeInvalidRequest, "that id belongs to a call that has not been answered yet")
}

// readLine returns a line without the space around it. It keeps none of one that is too long.
func (c *connection) readLine() (line jsontext.Value, tooLong bool, err error) {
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

// decodeBatch returns nil unless every member is a message.
func decodeBatch(line jsontext.Value) (messages []jsonrpc.Message) {
	var members []jsontext.Value
	if json.Unmarshal(line, &members, lenient) != nil {
		return nil
	}
	for _, member := range members {
		message, err := jsonrpc.DecodeMessage(member)
		if err != nil {
			return nil
		}
		messages = append(messages, message)
	}
	return messages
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

func (c *connection) refuse(id jsontext.Value, code int, message string) error {
	answer, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "error": map[string]any{"code": code, "message": message}}, json.Deterministic(true))
	if err != nil {
		return err
	}
	return c.writeLine(answer)
}
