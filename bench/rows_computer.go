package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/test/computer/xvfb"
	"a13n-envd/test/rig"
)

func computerRows() []row {
	return []row{
		{name: "computer.observe of 1920×1080 at 1280, plain", extra: true, prepare: observe(0)},
		{name: "computer.observe of 1920×1080 at 1280, full of text", extra: true, prepare: observe(2000)},
	}
}

// editor fills the screen, and shows a sentence as many times as the number that it is formatted with.
const editor = `
	wm geometry . 1920x1080+0+0
	pack [text .editor -font TkFixedFont] -fill both -expand 1
	.editor tag configure name -foreground #1040c0
	for {set i 0} {$i < %d} {incr i} {.editor insert end "The quick brown fox jumps over " {} "lazy_dog($i); " name}`

// observe times a screenshot and its download, from an X server that lasts for the row.
func observe(sentences int) func(*subject) (workload, error) {
	return func(s *subject) (workload, error) {
		if missing := xvfb.Missing("Xvfb", "wish"); len(missing) > 0 {
			return nil, fmt.Errorf("%w: needs %v", errSkipped, missing)
		}
		if s.options.confined {
			return nil, fmt.Errorf("%w: computer use cannot be confined", errSkipped)
		}
		server, err := xvfb.Start("1920x1080x24")
		if err != nil {
			return nil, err
		}
		s.afterRow(server.Stop)
		tk, err := server.StartTk()
		if err != nil {
			return nil, err
		}
		s.afterRow(tk.Stop)
		_, drawing := tk.Eval(fmt.Sprintf(editor, sentences))
		cmd, err := s.command(rig.Config{"computer_use": true})
		if err = errors.Join(drawing, err); err != nil {
			return nil, err
		}
		cmd.Env = server.Environ(cmd.Env)
		d, err := s.connect(cmd)
		if err != nil {
			return nil, err
		}
		s.afterRow(func() { d.Close() })
		session, err := s.open(d)
		return func() error {
			result, err := client.Call(s.ctx, session, eip.ComputerObserve, eip.ObserveParams{})
			if err != nil {
				return err
			}
			reader, err := session.OpenImage(s.ctx, result.ImageReader)
			if err != nil {
				return err
			}
			defer reader.Close()
			n, err := io.Copy(discard{}, reader)
			return cmp.Or(err, expect("bytes", int(n), int(result.SizeBytes)), expect("pixels across", int(result.Observation.Width), 1280))
		}, err
	}
}
