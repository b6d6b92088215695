package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"a13n-envd/platform"
)

const (
	separator       = string(filepath.Separator)
	runtimeVariable = VariablePrefix + "RUNTIME_DIR"
	stateKey        = "installation_state_directory"
)

func checkPath(path string) error {
	if path == "" || strings.ContainsRune(path, 0) {
		return ErrUnacceptable
	}
	return nil
}

// AbsolutePath accepts one, which need not exist.
func AbsolutePath() *Kind[string] { return Text("an absolute path", CheckAbsolute) }

// CheckAbsolute refuses what is not an absolute path.
func CheckAbsolute(path string) error {
	switch {
	case strings.HasPrefix(path, "~"):
		return fmt.Errorf("must be an absolute path, and ~ in %q is not expanded", Abbreviate(path))
	case !filepath.IsAbs(path):
		return ErrUnacceptable
	}
	return checkPath(path)
}

// checkLater accepts any text for the state directory, which may turn out to be unused.
func checkLater(string) error { return nil }

func (l *loader) settleDirectories() (err error) {
	if err := l.settleWorkingDirectory(); err != nil {
		return err
	}
	if l.in.Connect {
		l.StateDirectory = l.Variables(VariablePrefix)[VariablePrefix+"STATE_DIR"]
	} else if l.Has(stateKey) && CheckAbsolute(l.StateDirectory) != nil {
		if l.DeviceID == "" {
			return l.Fault(stateKey, fmt.Errorf("must be an absolute path, not %q", Abbreviate(l.StateDirectory)))
		}
		l.StateDirectory = ""
	}
	for _, dir := range []*string{&l.RuntimeDirectory, &l.StateDirectory} {
		if *dir == "" {
			continue
		}
		if *dir, err = Absolute(*dir); err != nil {
			return err
		}
	}

	if l.RuntimeDirectory == "" {
		if l.in.Connect || l.in.RuntimeOptional {
			return nil
		}
		return errors.New(runtimeVariable + " is not set; set it to the absolute path of a directory for this daemon alone")
	}
	if l.StateDirectory == "" {
		l.StateDirectory = defaultStateDirectory(l.RuntimeDirectory)
	}
	if l.DeviceID == "" && platform.Contains(l.RuntimeDirectory, l.StateDirectory) {
		return fmt.Errorf("the state directory %q must lie outside %s, which holds nothing that lasts; set %sSTATE_DIR to another",
			l.StateDirectory, l.Cite(runtimeVariable), VariablePrefix)
	}
	return nil
}

// StateDirectoryOf returns the one that a daemon would take from these variables alone, or "" if they imply none.
func StateDirectoryOf(getenv func(string) string) string {
	dir, runtime := getenv(VariablePrefix+"STATE_DIR"), getenv(runtimeVariable)
	if dir == "" && runtime != "" {
		return defaultStateDirectory(filepath.Clean(runtime))
	}
	return dir
}

// defaultStateDirectory replaces the extension. The dot that starts a hidden name does not begin one.
func defaultStateDirectory(runtime string) string {
	if extension := filepath.Ext(runtime); extension != filepath.Base(runtime) {
		runtime = strings.TrimSuffix(runtime, extension)
	}
	return runtime + ".state"
}

// settleWorkingDirectory lets the directory be missing, since it may be mounted or made later.
func (l *loader) settleWorkingDirectory() error {
	given := l.DefaultWorkingDirectory
	if given == "" {
		start, err := resolve(".")
		if err != nil {
			return fmt.Errorf("cannot find the directory that the daemon started in (%w); set default_working_directory", err)
		}
		l.DefaultWorkingDirectory = start
		return nil
	}
	resolved, err := resolve(given)
	if err == nil {
		l.DefaultWorkingDirectory = resolved
		return nil
	}
	if !filepath.IsAbs(given) || filepath.Clean(given) != filepath.FromSlash(given) {
		return l.Fault("default_working_directory", fmt.Errorf(
			`%w; one that is yet to appear must be an absolute path without ".", ".." or spare separators`, Unusable(given, err)))
	}
	l.DefaultWorkingDirectory = filepath.Clean(given)
	return nil
}

// Unusable is the fault of a setting whose path leads to nothing of use.
func Unusable(path string, cause error) error {
	return fmt.Errorf("names %q: %w", Abbreviate(path), cause)
}

// Absolute makes a path absolute and clean, and still leads where the system would: filepath.Abs alone
// takes ".." to undo the name before it, even if that is a link.
func Absolute(path string) (string, error) {
	// The links after the last ".." stay in the path.
	if up := strings.LastIndex("/"+filepath.ToSlash(path)+"/", "/../"); up >= 0 {
		if dir, err := resolve(path[:up] + "."); err == nil {
			return filepath.Join(dir, path[up:]), nil
		}
	}
	return filepath.Abs(path)
}

// FromFlag is [Absolute] for a path on the command line, where a leading ~ stands for the home. No shell has
// expanded that in --write=~/app, or among the arguments in an MCP client's settings.
func FromFlag(written string) (string, error) {
	if rest, ok := strings.CutPrefix(written, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%q cannot be expanded: %w", written, err)
		}
		written = home + rest
	}
	return Absolute(written)
}

// resolve returns the absolute path of an existing file, without links.
func resolve(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, platform.WithoutPath(err)
	}
	// The working directory's own name may come from $PWD, links and all.
	start, err := os.Getwd()
	if err == nil {
		start, err = filepath.EvalSymlinks(start)
	}
	if err != nil {
		return "", platform.WithoutPath(err)
	}
	if filepath.VolumeName(path) != "" || os.IsPathSeparator(path[0]) {
		return filepath.Abs(path) // Windows has paths relative to a drive.
	}
	return filepath.Join(start, path), nil
}

// ResolveExisting resolves as much of an absolute path as exists.
func ResolveExisting(path string) string {
	if resolved, err := resolve(path); err == nil {
		return resolved
	}
	parent := filepath.Dir(filepath.Clean(path))
	if parent == path {
		return path
	}
	return filepath.Join(ResolveExisting(parent), filepath.Base(path))
}

// ResolveDirectory returns the path of an existing directory, without links.
func ResolveDirectory(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", Unusable(path, platform.WithoutPath(err))
	}
	if !info.IsDir() {
		return "", Unusable(path, errors.New("it is not a directory"))
	}
	resolved, err := resolve(path)
	if err != nil {
		return "", Unusable(path, err)
	}
	return resolved, nil
}
