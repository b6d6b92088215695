package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

type stdinArguments struct {
	Handle    string `json:"handle"`
	Input     string `json:"input,omitempty" jsonschema:"Sent as it is, so end a line with \\n. At the end, \\u0003 is Ctrl-C and \\u0004 ends the input"`
	TimeoutMS uint   `json:"timeout_ms,omitempty" jsonschema:"How long to wait for the command to end: 4000 by default, 1000 after input, 50000 at most"`
	From      string `json:"from,omitempty" jsonschema:"Instead, read output that was left out, from a place such as stdout:4000"`
}

func (s *server) writeStdin(ctx context.Context, a stdinArguments) (string, error) {
	c, err := s.handles.find(a.Handle)
	switch {
	case err != nil:
		return "", err
	case a.From != "" && a.Input != "":
		return "", errors.New("give either input or from")
	case a.From != "":
		text, err := s.page(ctx, c, a.From)
		return text, explainReclaimed(err)
	}
	var note string
	wait := cmp.Or(a.TimeoutMS, defaultWaitMS)
	if a.Input != "" {
		if note, err = s.typeInto(ctx, c, a.Input); err != nil {
			return "", explainReclaimed(err)
		}
		wait = cmp.Or(a.TimeoutMS, typingWaitMS)
	}
	text, err := s.follow(ctx, c, wait)
	return note + text, err
}

// typeInto returns a note if the command did not take all of the input.
func (s *server) typeInto(ctx context.Context, c *command, input string) (note string, err error) {
	var interrupts, closes bool
	if !c.onTerminal {
		// A terminal acts on these keys by itself.
		input, interrupts = strings.CutSuffix(input, "\x03")
		input, closes = strings.CutSuffix(input, "\x04")
	} else if s.onWindows() {
		// A Windows console takes only CR as the Enter key.
		input = strings.NewReplacer("\r\n", "\r", "\n", "\r").Replace(input)
	}
	if input != "" {
		params := eip.WriteStdinParams{CallContext: s.within(defaultWaitMS / 2), Handle: c.Handle(), Data: []byte(input)}
		written, err := client.Call(ctx, s.Session, eip.ProcessWriteStdin, params)
		switch {
		case errors.Is(err, eip.Conflict):
			return "[The command's input is closed, so nothing was sent.]\n", nil
		case err != nil:
			return "", err
		case written.AcceptedBytes < uint64(len(input)):
			return fmt.Sprintf("[The command took only the first %d of %d bytes.]\n", written.AcceptedBytes, len(input)), nil
		}
	}
	switch {
	case interrupts && !s.Session.Descriptor.Features.SignalInterrupt:
		err = errors.New("this device cannot interrupt a command that has no terminal; use kill_command")
	case interrupts:
		err = c.Signal(ctx, eip.Interrupt)
	case closes:
		err = c.Stdin(ctx).Close()
	}
	return "", err
}
