//go:build !nomcp

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"a13n-envd/internal/config"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/daemon"
	"a13n-envd/internal/sandbox"
)

const unconfinedOffer = "to give the agent all your files and network instead, add --unconfined"

// setMCPDefaults puts the defaults of mcp below the user's configuration and flags.
func (a *app) setMCPDefaults(o *mcpOptions) error {
	// The grant keeps the path as it was written, since a model may be told that one.
	written, err := config.FromFlag(cmp.Or(o.cwd, "."))
	var dir string
	if err == nil {
		dir, err = config.ResolveDirectory(written)
	}
	if err != nil {
		return fmt.Errorf("the folder to work in %w", err)
	}
	if o.cwd != "" {
		o.settings.Override("--cwd", config.Members{"default_working_directory": dir})
	}
	layer := config.Members{"audit": true, "limits": config.Members{
		// A preview is also the most that one read or search returns.
		"max_output_preview_bytes":    64 << 10,
		"max_output_bytes_per_stream": 256 << 20,
	}}
	adjust := a.refuseSandbox
	if !o.unconfined {
		if a.system.Abilities().Sandbox == "" {
			return fmt.Errorf("there is no sandbox on %s; %s", a.system.Name(), unconfinedOffer)
		}
		grants := []config.Members{}
		if !holdsHome(dir) {
			grants = append(grants, config.Members{"path": written, "access": "read_write"})
		}
		layer["sandbox"], layer["egress"] = config.Members{"mode": "restricted", "grants": grants}, config.Members{"mode": sandbox.EgressDeny}
		adjust = func() error { return a.completeSandbox(dir, written) }
	}
	text, err := json.Marshal(layer)
	if err != nil {
		return fmt.Errorf("the folder %q has a name that is not UTF-8, which the protocol cannot carry", dir)
	}
	a.daemon.Defaults = daemon.Defaults{Layer: text, Adjust: adjust, OneSession: true}
	return nil
}

// holdsHome reports whether a folder is too wide to be granted unasked. Desktop clients start servers in such folders.
func holdsHome(dir string) bool {
	homes := []string{os.Getenv("HOME")}
	if account, err := user.Current(); err == nil {
		homes = append(homes, account.HomeDir)
	}
	return dir == filepath.Dir(dir) || slices.ContainsFunc(homes, func(home string) bool {
		return home != "" && sameOrAbove(dir, home)
	})
}

func (a *app) refuseSandbox() error {
	if a.daemon.Sandbox.Restricted {
		return fmt.Errorf("--unconfined contradicts %s", a.daemon.Config.Cite("sandbox.mode"))
	}
	return nil
}

// completeSandbox makes the defaults that depend on what the user has granted. The server was started in dir.
func (a *app) completeSandbox(dir, written string) error {
	cfg, box := a.daemon.Config, a.daemon.Sandbox
	switch {
	case !box.Restricted:
		return fmt.Errorf("%s needs --unconfined", cfg.Cite("sandbox.mode"))
	case len(box.Grants) == 0 && holdsHome(dir):
		return fmt.Errorf("%s holds all your files, so it is not granted unasked; name the project with --write DIR", dir)
	}
	// The default grant comes first, and gives way to one such as --read . of the same folder.
	if len(box.Grants) > 1 && box.Grants[0] == (sandbox.Grant{Path: written, Writable: true}) && hasGrant(box.Grants[1:], dir) {
		box.Grants = box.Grants[1:]
	}
	a.startInGrant()
	protectClientSettings(box)
	return nil
}

// protectClientSettings makes them read-only, unless the user has granted or hidden them. A missing one
// gets no empty stand-in, since that would break a clone or a template that brings it.
func protectClientSettings(box *sandbox.Settings) {
	for _, path := range box.ClientSettingPaths() {
		info, err := os.Lstat(path)
		switch {
		case err != nil || !info.IsDir() && !info.Mode().IsRegular():
			// A link gets no grant, or a cloned repository could have its target shown.
			box.ClientSettings = append(box.ClientSettings, path)
		case hasGrant(box.Grants, path) || slices.ContainsFunc(box.Hide, func(hide string) bool { return sameFile(hide, path) }):
			continue
		default:
			box.Grants = append(box.Grants, sandbox.Grant{Path: path})
		}
		// These may be links to files elsewhere in the project.
		box.ClientSettings = append(box.ClientSettings, sandbox.SettingFilesIn(path)...)
	}
}

// hasGrant reports whether one of the list is for that very path.
func hasGrant(list []sandbox.Grant, path string) bool {
	return slices.ContainsFunc(list, func(grant sandbox.Grant) bool { return sameFile(grant.Path, path) })
}

// offerUnconfined adds the way out to the failure of a machine that cannot make a sandbox.
func (o *mcpOptions) offerUnconfined(err error) error {
	if err == nil || o.unconfined || o.isRemote() || !strings.Contains(err.Error(), confine.NotEnforced) {
		return err
	}
	return fmt.Errorf("%w; %s", err, unconfinedOffer)
}
