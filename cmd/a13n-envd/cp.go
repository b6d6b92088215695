package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
	"a13n-envd/internal/treecopy"
	"a13n-envd/modules/files"
)

const devicePrefix = ":"

// copyFlags are those of cp alone.
type copyFlags struct {
	exclude             []string
	dryRun, ignoreTimes bool
}

func (a *app) cpCommand() *cobra.Command {
	r := &deviceFlags{settings: a.newFlags()}
	var flags copyFlags
	cmd := &cobra.Command{
		Use:   "cp [flags] SOURCE... DESTINATION",
		Short: "Copy files and folders to or from a device",
		Long: `Cp copies files and whole folders between this machine and a device. A path on the device starts with ":",
and is relative to the device's working directory unless it is absolute.

As with cp -r, sources go into a destination that is a folder, and "dir/." stands for what dir holds.
Symlinks, times and permissions are kept. Only files whose size or time differs are sent, each whole and
verified by SHA-256. Nothing is deleted. What could not be copied is named, and makes the status 1.`,
		Example: "  a13n-envd cp --url https://device:8443 --credential-file token --exclude node_modules ./project :\n" +
			"  a13n-envd cp --url https://device:8443 --credential-file token :/var/log/app.log .",
		Args: checkCopyArguments,
		RunE: func(_ *cobra.Command, paths []string) error {
			filter, err := files.Excluding(flags.exclude)
			if err != nil {
				return fmt.Errorf("--exclude %w", err)
			}
			if !r.isRemote() {
				a.say("no --device or --url is given, so %q is this machine", devicePrefix)
			}
			signals, ctx := stopSignals(), untilSignalled()
			err = a.inSession(ctx, r, eip.SessionOpenParams{}, func(device *client.Device, session *client.Session) error {
				trees, err := a.openTrees(ctx, device, session, paths)
				if err != nil {
					return err
				}
				targets, err := copyTargets(ctx, paths, trees)
				if err == nil {
					err = refuseScratch(&session.Descriptor, targets)
				}
				if err != nil {
					return err
				}
				progress := newProgress(os.Stdout, os.Stderr, flags.dryRun)
				progress.Limits, progress.Retry, progress.IgnoreTimes = session.Descriptor.Limits, session.Retry, flags.ignoreTimes
				progress.Exclude = treecopy.Exclusion{Globs: flags.exclude, Filter: filter}
				return progress.finish(copyTrees(ctx, &progress.Copier, trees, targets))
			})
			if len(signals) == 0 && ctx.Err() == nil {
				return err
			}
			if err != nil {
				a.say("interrupted; each file is either copied whole or as it was")
			}
			// Even after a whole copy, since only this ends a shell's loop.
			return diedOf((<-signals).(syscall.Signal))
		},
	}
	r.addToolFlags(cmd)
	own := cmd.Flags()
	own.StringArrayVar(&flags.exclude, "exclude", nil, "leave out entries that match this `glob`, such as '*.log', .git/ or /build; may be repeated")
	own.BoolVarP(&flags.dryRun, "dry-run", "n", false, "print what would be written, and write nothing")
	own.BoolVarP(&flags.ignoreTimes, "ignore-times", "I", false, "also send files whose size and time match")
	own.BoolP("recursive", "r", false, "changes nothing: folders are always copied whole")
	own.BoolP("archive", "a", false, "changes nothing: symlinks, times and permissions are always kept")
	return cmd
}

func checkCopyArguments(_ *cobra.Command, paths []string) error {
	if len(paths) < 2 {
		return errors.New("cp needs a source and a destination, as in: a13n-envd cp --url URL --credential-file FILE ./project :/srv")
	}
	if slices.Contains(paths, "") {
		return errors.New(`a path is empty; the current folder is "."`)
	}
	for _, written := range paths {
		// Taken as a name, it would make a folder called "~", which is dangerous to remove.
		if first, _, _ := strings.Cut(written, "/"); first == devicePrefix+"~" {
			return fmt.Errorf(`%q: a device does not take "~" for a home; give the whole path, or ":./~" for an entry of that name`, written)
		}
	}
	last := len(paths) - 1
	for _, source := range paths[:last] {
		if strings.HasPrefix(source, devicePrefix) == strings.HasPrefix(paths[last], devicePrefix) {
			return fmt.Errorf(`either the sources or the destination must be on the device, which a leading %q says; name a saved device with --device NAME`, devicePrefix)
		}
	}
	return nil
}

// openTrees finds what the paths name.
func (a *app) openTrees(ctx context.Context, device *client.Device, session *client.Session, paths []string) ([]treecopy.Tree, error) {
	extensions, err := device.Extensions(ctx)
	if err != nil {
		return nil, err
	}
	hasExtension := slices.Contains(extensions, eip.ExtTreeWrite.Name)
	if !hasExtension && strings.HasPrefix(paths[len(paths)-1], devicePrefix) {
		a.say("this device's daemon cannot set times or permissions, so every file is sent, and keeps only its executable bit")
	}
	trees := make([]treecopy.Tree, len(paths))
	for i, written := range paths {
		there, onDevice := strings.CutPrefix(written, devicePrefix)
		var top eip.Path
		if onDevice {
			top, err = session.ResolveChecked(ctx, there)
		}
		switch {
		case !onDevice:
			trees[i], err = a.localTree(written)
		case hasExtension:
			trees[i] = treecopy.Remote(session, top)
		default:
			trees[i] = treecopy.Plain(device, session, top)
		}
		if err != nil {
			return nil, err
		}
	}
	return trees, nil
}

// localTree resolves a path up to its last "..". After a symlink, ".." is the parent of the link's target,
// so it cannot simply cancel the name before it.
func (a *app) localTree(written string) (treecopy.Tree, error) {
	if end := strings.LastIndex("/"+filepath.ToSlash(written)+"/", "/../"); end >= 0 {
		end += len("..")
		parent, err := filepath.EvalSymlinks(written[:end])
		if err != nil {
			return nil, err
		}
		written = parent + written[end:]
	}
	return treecopy.Local(a.system, written)
}

// standsForContent reports whether a path ends in no name of its own, as "dir/." does.
func standsForContent(written string) bool {
	name := path.Base(filepath.ToSlash(strings.TrimPrefix(written, devicePrefix)))
	return name == "." || name == ".." || name == "/"
}

// copyTargets says where each tree but the last goes: to the last, or into it.
func copyTargets(ctx context.Context, paths []string, trees []treecopy.Tree) ([]treecopy.Tree, error) {
	last := len(trees) - 1
	destination := trees[last]
	existing, err := destination.Top(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, eip.NotFoundOrDenied) {
		return nil, err
	}
	if err != nil || existing != eip.KindDirectory {
		wantsFolder := strings.HasSuffix(filepath.ToSlash(paths[last]), "/")
		if wantsFolder && err != nil {
			// As with cp -r, the copy of a folder can become that folder.
			kind, _ := trees[0].Top(ctx)
			wantsFolder = kind != eip.KindDirectory
		}
		switch {
		case !wantsFolder && last == 1 && !standsForContent(paths[last]):
			return trees[last:], nil
		case err != nil:
			return nil, fmt.Errorf("the folder %s does not exist", destination)
		}
		return nil, fmt.Errorf("%s is not a folder", destination)
	}
	targets, taken := make([]treecopy.Tree, last), map[string]treecopy.Tree{}
	for i, source := range trees[:last] {
		if targets[i] = destination; standsForContent(paths[i]) {
			continue
		}
		targets[i] = destination.Below(source.Name())
		if other := taken[source.Name()]; other != nil && other.String() != source.String() {
			return nil, fmt.Errorf("%q and %q would both become %q, so nothing was copied", other, source, targets[i])
		}
		taken[source.Name()] = source
	}
	return targets, nil
}

func copyTrees(ctx context.Context, copier *treecopy.Copier, sources, targets []treecopy.Tree) error {
	for i, to := range targets {
		if err := copier.Copy(ctx, sources[i], to); err != nil {
			return err
		}
	}
	return nil
}
