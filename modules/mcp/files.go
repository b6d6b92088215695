package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (s *server) writeFile(ctx context.Context, a writeArguments) (string, error) {
	if name := a.Path[strings.LastIndex(a.Path, "/")+1:]; name == "" || name == "." || name == ".." {
		return "", errors.New("path names a folder; give a file's path, and its folders are made")
	}
	path, err := s.resolve(ctx, a.Path)
	if err != nil {
		return "", err
	}
	if err = s.makeMissingFolder(ctx, parent(path)); err == nil {
		err = s.Session.WriteFile(ctx, path, []byte(a.Content))
	}
	if err != nil {
		return "", s.writeFailure(err, path)
	}
	return fmt.Sprintf("Wrote %s to %s.%s", count(uint64(len(a.Content)), "byte"), s.shown(path), s.scratchNote(path)), nil
}

// makeMissingFolder looks first, so that the trail shows no failure for a write that succeeds.
func (s *server) makeMissingFolder(ctx context.Context, path eip.Path) error {
	if _, err := client.Call(ctx, s.Session, eip.FileStat, eip.FileStatParams{Path: path}); !errors.Is(err, eip.NotFoundOrDenied) {
		return nil
	}
	_, err := client.Call(ctx, s.Session, eip.FileMkdir, eip.FileMkdirParams{Path: path, Parents: true, ExistOK: true})
	return err
}

type editArguments struct {
	Path       string `json:"path"`
	Old        string `json:"old_string" jsonschema:"The text to replace, with its indentation and without line numbers"`
	New        string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty" jsonschema:"Replace every occurrence"`
}

func (s *server) editFile(ctx context.Context, a editArguments) (string, error) {
	path, err := s.resolve(ctx, a.Path)
	if err != nil {
		return "", err
	}
	edited, err := client.Call(ctx, s.Session, eip.ExtFileEdit, eip.FileEditParams{Path: path, Old: a.Old, New: a.New, ReplaceAll: a.ReplaceAll})
	switch {
	case errors.Is(err, eip.MethodNotFound):
		// A read and a write from here could undo a change that came between them.
		return "", lacks("edit_file", eip.ExtFileEdit, "use write_file, or a command")
	case err != nil:
		return "", s.writeFailure(err, path)
	}
	return fmt.Sprintf("Made %s in %s, from line %d.%s", count(edited.Replacements, "replacement"), s.shown(path), edited.FirstLine, s.scratchNote(path)), nil
}

func count(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
