package mcp

import (
	"errors"
	"fmt"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

// explain words a failure for the model: in the tools' own terms, and with what to do next.
func explain(err error) string {
	text := err.Error()
	if failure, ok := errors.AsType[*eip.Error](err); ok {
		text = strings.Replace(text, failure.Error(), inToolTerms(failure), 1)
	}
	switch {
	case errors.Is(err, eip.NotInitialized) || errors.Is(err, eip.StaleGeneration):
		return "The session has ended, and its commands with it. Ask the user to restart this MCP server."
	case errors.Is(err, client.ErrClosed) || errors.Is(err, eip.UnknownOutcome):
		return text + "\nThe call may or may not have taken effect, so check before you repeat it."
	case errors.Is(err, eip.Busy):
		return text + "\nWait for a command to end, or end one with kill_command, and try again."
	}
	return text
}

// inToolTerms renames the protocol's parameter that a message starts with.
func inToolTerms(failure *eip.Error) string {
	field := failure.Data.Field
	name := map[string]string{
		"root": "path", "root.path": "path", "path.path": "path", "request.cwd.path": "cwd", "query": "pattern", "include_pattern": "include",
		"request.command.arguments": "command", "request.command.script": "command",
	}[field]
	if rest, ok := strings.CutPrefix(failure.Message, field+" "); ok && name != "" {
		return name + " " + rest
	}
	return failure.Message
}

// withAdvice adds a line to an error, unless the advice is empty.
func withAdvice(err error, advice string) error {
	if err == nil || advice == "" {
		return err
	}
	return fmt.Errorf("%w\n%s", err, advice)
}

// lacks refuses what needs an extension of this daemon, on a device that runs another.
func lacks(what string, method interface{ Signature() eip.Signature }, instead string) error {
	return fmt.Errorf("%s needs the method %s, which this device's daemon lacks; %s", what, method.Signature().Name, instead)
}

// dataOf is empty unless the error is the device's.
func dataOf(err error) eip.ErrorData {
	if failure, ok := errors.AsType[*eip.Error](err); ok {
		return failure.Data
	}
	return eip.ErrorData{}
}
