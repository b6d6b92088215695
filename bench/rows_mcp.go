package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpServer is how one MCP server is started, and how its tools are called.
type mcpServer struct {
	command func(*subject) (*exec.Cmd, error)
	// The tools' names, and that of the edited file's parameter.
	run, read, edit, editPath string
}

func mcpRows() []row {
	ours := mcpServer{ourMCPServer, "run_command", "read_file", "edit_file", "path"}
	theirs := mcpServer{desktopCommander, "start_process", "read_file", "edit_block", "file_path"}
	beside := func(name string, goal float64, prepare func(mcpServer, *subject) (workload, error)) row {
		return row{
			name: name, goal: goal, prepare: func(s *subject) (workload, error) { return prepare(ours, s) },
			peer: &peer{"Desktop Commander", func(s *subject) (workload, error) { return prepare(theirs, s) }},
		}
	}
	return []row{
		beside("MCP: start and list the tools", 20, mcpServer.starting),
		beside("MCP: a command", 2, mcpServer.running),
		beside("MCP: read 100 lines", 2, mcpServer.reading),
		beside("MCP: an edit", 2, mcpServer.editing),
	}
}

// ourMCPServer has no flags, and so a sandbox and a trail.
func ourMCPServer(s *subject) (*exec.Cmd, error) { return exec.Command(s.binary, "mcp"), nil }

// desktopCommander would report to its makers, so it gets no network.
func desktopCommander(*subject) (*exec.Cmd, error) {
	program, err := exec.LookPath("desktop-commander")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSkipped, err)
	}
	return exec.Command("unshare", "--map-current-user", "--net", "env", "DESKTOP_COMMANDER_DISABLE_TELEMETRY=1", program, "--no-onboarding"), nil
}

func (m mcpServer) connect(s *subject, home string) (*sdk.ClientSession, error) {
	cmd, err := m.command(s)
	if err != nil {
		return nil, err
	}
	// Clients pass SHELL on. This one is Desktop Commander's quickest; we run bash all the same.
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "SHELL=/bin/sh"}
	return sdk.NewClient(&sdk.Implementation{Name: "bench"}, nil).Connect(s.ctx, &sdk.CommandTransport{Command: cmd}, nil)
}

func (m mcpServer) starting(s *subject) (workload, error) {
	home, err := os.MkdirTemp(s.scratch, "home-")
	return func() error {
		session, err := m.connect(s, home)
		if err != nil {
			return err
		}
		defer s.offTheClock(session.Close) //nolint:errcheck // only the start is measured
		_, err = session.ListTools(s.ctx, nil)
		return err
	}, err
}

// calling returns a workload that calls a tool of a running server, whose answer must hold want.
func (m mcpServer) calling(s *subject, tool, want string, arguments func() map[string]any) (workload, error) {
	home, err := os.MkdirTemp(s.scratch, "home-")
	if err != nil {
		return nil, err
	}
	session, err := m.connect(s, home)
	if err != nil {
		return nil, err
	}
	s.afterRow(func() { session.Close() })
	return func() error {
		result, err := session.CallTool(s.ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments()})
		if err != nil {
			return err
		}
		if text := result.Content[0].(*sdk.TextContent).Text; result.IsError || !strings.Contains(text, want) {
			return fmt.Errorf("%s answered %.200q", tool, text)
		}
		return nil
	}, nil
}

func (m mcpServer) running(s *subject) (workload, error) {
	return m.calling(s, m.run, "42", func() map[string]any { return map[string]any{"command": "echo $((6 * 7))", "timeout_ms": 5000} })
}

// source makes a file of 100 lines at each step of the scale, the 100th of which is "version = 0;".
func (m mcpServer) source(s *subject) (string, error) {
	path := filepath.Join(s.dir, m.edit+".txt")
	const line = "a line of source code, of about the usual length\n"
	return path, os.WriteFile(path, []byte(strings.Repeat(line, 99)+"version = 0;\n"+strings.Repeat(line, 100*(s.scale-1))), 0o644)
}

func (m mcpServer) reading(s *subject) (workload, error) {
	path, err := m.source(s)
	if err != nil {
		return nil, err
	}
	return m.calling(s, m.read, "version = 0;", func() map[string]any { return map[string]any{"path": path} })
}

// editing needs no check of the file, since each edit finds the text of the one before.
func (m mcpServer) editing(s *subject) (workload, error) {
	path, err := m.source(s)
	if err != nil {
		return nil, err
	}
	version := 0
	return m.calling(s, m.edit, "", func() map[string]any {
		version++
		return map[string]any{m.editPath: path, "old_string": fmt.Sprintf("version = %d;", version-1), "new_string": fmt.Sprintf("version = %d;", version)}
	})
}
