// Package mcp offers a session to an agent as the tools of a Model Context Protocol server.
//
// It is a client of the device: the daemon does the work and holds the boundary, and this package words
// requests and results for a model. Results are short text, since clients drop or cut anything else.
package mcp

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/internal/stack"
)

// resultBytes is the most content in a result. With its notes, it stays under the 12,000 at which Codex cuts.
const resultBytes = 11_000

// Options say what is served.
type Options struct {
	Device  *client.Device
	Session *client.Session
	Version string
	// Limits bound each command.
	Limits eip.CommandLimits
	// Remote is set if the boundary comes from the device's own configuration, and not from this server's flags.
	Remote bool
	// Remedies returns the flags that would allow what the network's policy has refused since the last call.
	Remedies func() []string
}

type server struct {
	Options
	handles handles
	// spent is a command that the model has seen all of. It is discarded while the next one runs, when that delays no answer.
	spent atomic.Pointer[command]
	// lacksBash is set once the device has refused to start bash.
	lacksBash atomic.Bool
	// decoding is held while an image is checked, since a small file can hold hundreds of megabytes of pixels.
	decoding sync.Mutex
}

// Serve answers one client until its input or ctx ends. The caller then closes the session, which ends
// the commands that still run. Writes to out may be concurrent, and each must arrive whole, as with a file.
func Serve(ctx context.Context, options Options, in io.Reader, out io.Writer) error {
	s := &server{Options: options}
	protocol := sdk.NewServer(&sdk.Implementation{Name: eip.ServerName, Version: options.Version}, &sdk.ServerOptions{
		Instructions: s.instructions(),
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
	})
	lines := newConnection(protocol, in, out)
	s.addTools(lines)
	session, err := protocol.Connect(ctx, lines, nil)
	if err != nil {
		return err
	}
	// The SDK's own Run would wait for the calls under way, which only the end of the session stops.
	ended := make(chan error, 1)
	go func() { ended <- session.Wait() }()
	select {
	case err := <-ended:
		return err
	case err := <-lines.failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (s *server) addTools(to *connection) {
	networked := s.Session.Descriptor.Boundary.Egress != eip.EgressDeny
	reads := &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: new(false)}
	runs := &sdk.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: &networked}
	changes := &sdk.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: new(false)}
	changesOnce := &sdk.ToolAnnotations{DestructiveHint: new(true), IdempotentHint: true, OpenWorldHint: new(false)}

	addTool(to, "run_command", runs, asText(s.runCommand),
		"Run a "+s.shellName()+" command, and get its status and output. One that is still running after timeout_ms goes on in the "+
			"background, and you get a handle for write_stdin and kill_command. Start a server that way too, without & or nohup. "+
			"Each call has a new shell, so cd and variables do not last. Long output is cut in the middle, and the rest can be paged.")
	addTool(to, "write_stdin", runs, asText(s.writeStdin),
		"Type into a command that run_command started, or with no input just wait for it. Gives its status and new output.")
	addTool(to, "kill_command", changesOnce, asText(s.killCommand),
		"End a command that run_command started, with every process that it started. Gives its last output.")
	addTool(to, "read_file", reads, s.readFile,
		"Read a text file, with a number and a tab before each line, or see a PNG, JPEG, GIF or WebP image.")
	addTool(to, "write_file", changesOnce, asText(s.writeFile),
		"Create a file or replace all of it, making missing folders. To change a part, use edit_file.")
	addTool(to, "edit_file", changes, asText(s.editFile),
		"Replace exact text in a file. It must occur exactly once, unless replace_all is set. The file keeps its own line endings.")
	addTool(to, "grep", reads, asText(s.grep),
		"Find the lines that match a regular expression, as path:line:text. Skips binary files and what .gitignore excludes.")
	addTool(to, "glob", reads, asText(s.glob),
		"Find files and folders by name, or list a folder with the pattern ./*. Skips what .gitignore excludes.")
}

// addTool takes the tool's schema from the type of its arguments.
func addTool[A any](to *connection, name string, hints *sdk.ToolAnnotations, call func(context.Context, A) (sdk.Content, error), description string) {
	schema, err := jsonschema.For[A](nil)
	if err != nil {
		panic(err)
	}
	tool := &sdk.Tool{Name: name, Description: description, Annotations: hints, InputSchema: schema}
	to.protocol.AddTool(tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		stack.Reserve()
		var arguments A
		if err := decodeArguments(schema, request.Params.Arguments, &arguments); err != nil {
			// Models mix the arguments up with those of their own tools.
			return failed(fmt.Sprintf("%v\n%s takes %s.", err, name, strings.Join(schema.PropertyOrder, ", "))), nil
		}
		turn := to.turnOf(request.ID)
		if err := turn.await(ctx); err != nil {
			return nil, err
		}
		if hints.ReadOnlyHint {
			turn.pass()
		}
		content, err := call(context.WithValue(ctx, turnKey{}, turn), arguments)
		if err != nil {
			return failed(explain(err)), nil
		}
		return &sdk.CallToolResult{Content: []sdk.Content{content}}, nil
	})
}

func failed(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: true}
}

func asText[A any](call func(context.Context, A) (string, error)) func(context.Context, A) (sdk.Content, error) {
	return func(ctx context.Context, arguments A) (sdk.Content, error) {
		text, err := call(ctx, arguments)
		return &sdk.TextContent{Text: text}, err
	}
}
