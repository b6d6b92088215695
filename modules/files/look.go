package files

import (
	"context"
	"path/filepath"

	"a13n-envd/eip"
	"a13n-envd/internal/config"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/registry"
	"a13n-envd/platform"
)

// lookQuery asks for the first look that a change takes at its paths.
type lookQuery struct {
	Entries []entry
	// Follow is set to lock what a symlink leads to, and not the link.
	Follow bool
	// Guarded is set if the entries are to be checked against the paths that the sandbox guards.
	Guarded bool
}

type looked struct {
	// Keys leaves out an entry whose folder cannot be reached. The change itself reports that.
	Keys []lockKey
	// Folders has each guarded entry's, without links. They are bytes, since a link may lead to a name that is not UTF-8.
	Folders [][]byte
}

// changeOf is the query for entries that are about to change.
func (s *session) changeOf(entries ...entry) *lookQuery {
	return &lookQuery{Entries: entries, Guarded: s.guarded != nil}
}

func (s *session) look(ctx context.Context, query *lookQuery) (looked, error) {
	seen, err := prepare(ctx, s, lookAtEntries, query)
	if err != nil {
		return seen, err
	}
	return seen, s.checkGuarded(query, &seen)
}

// prepare makes a call that changes nothing, so that a request which gets stuck in it can say so.
func prepare[P, R any](ctx context.Context, s *session, call confine.Func[P, R], params *P) (result R, err error) {
	if ctx.Done() == nil {
		// A commit goes on even after its operation is cancelled, so it cannot promise to change nothing.
		return call.Call(ctx, s.Executor, params)
	}
	err = registry.OperationOf(ctx).Prepare(func() error {
		result, err = call.Call(ctx, s.Executor, params)
		return err
	})
	return result, err
}

// checkGuarded refuses to change what programs outside the sandbox obey, such as a repository's settings.
func (s *session) checkGuarded(query *lookQuery, seen *looked) error {
	if !query.Guarded {
		return nil
	}
	if len(seen.Folders) != len(query.Entries) {
		return eip.Errorf(eip.InternalError, "the session's worker resolved other paths than it was given")
	}
	for i, e := range query.Entries {
		if s.guarded(filepath.Join(string(seen.Folders[i]), filepath.Base(e.Native))) {
			return eip.Errorf(eip.Denied, "%s cannot be made or changed in the sandbox, since programs outside obey what is there", &e).At(e.Field, "is_guarded")
		}
	}
	return nil
}

var lookAtEntries = confine.NewFunc("files.look", func(_ context.Context, in *confine.Local, q *lookQuery) (looked, error) {
	return q.look(in.OS), nil
})

func (q *lookQuery) look(system platform.OS) (seen looked) {
	// The new files of a batch share few folders.
	folders, resolved := map[string]platform.FileID{}, map[string][]byte{}
	for _, e := range q.Entries {
		dir := filepath.Dir(e.Native)
		if q.Guarded {
			if resolved[dir] == nil {
				resolved[dir] = []byte(config.ResolveExisting(dir))
			}
			seen.Folders = append(seen.Folders, resolved[dir])
		}
		if id, err := fileID(system, e.Native, q.Follow); err == nil {
			seen.Keys = append(seen.Keys, lockKey{File: id})
			continue
		}
		if _, known := folders[dir]; !known {
			id, err := fileID(system, dir, true)
			if err != nil {
				continue
			}
			folders[dir] = id
		}
		seen.Keys = append(seen.Keys, lockKey{folders[dir], filepath.Base(e.Native)})
	}
	return seen
}

func fileID(system platform.OS, native string, follow bool) (platform.FileID, error) {
	info, err := statOf(native, follow)
	if err != nil {
		return platform.FileID{}, err
	}
	return system.FileID(native, info)
}
