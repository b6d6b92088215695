// Package files owns the file methods: looking, searching, and changing files so that nothing of the
// user's is lost.
//
// Whatever touches a path is a confined call. The daemon keeps the quotas and the locks on files,
// and moves bulk bytes through descriptors that those calls hand back.
package files

import (
	"context"

	"golang.org/x/sync/semaphore"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/internal/registry"
	"a13n-envd/modules/files/timeslice"
)

// Module is always on.
func Module() registry.Module {
	locks, scheduler := new(fileLocks), timeslice.NewScheduler()
	var pointers pointerWatch
	return registry.Module{
		Name: "files",
		Calls: []confine.AnyFunc{
			statEntry, readPage, openSource, findTarget,
			listFolder, findEntries, searchFiles,
			lookAtEntries, stageContent, checkRoom, publishContent, discardContent, appendText,
			makeFolder, moveEntry, removeEntry,
			listTree, compareTree, readBatch, prepareTreeUpload, changeFolders, writeBatch,
		},
		Methods: methods(),
		Start:   pointers.start,
		Stop:    pointers.stop,
		Open: func(_ context.Context, scope *registry.Session, _ *eip.SessionOpenParams) (registry.State, error) {
			return &session{Session: scope, locks: locks, slices: scheduler.NewQueue(), groups: newGroupSlots(scope), guarded: scope.Sandbox.GuardCheck()}, nil
		},
	}
}

func methods() []registry.Method {
	return []registry.Method{
		registry.Bind(eip.FileStat, (*session).stat),
		registry.Bind(eip.FileReadText, (*session).readText),
		registry.Bind(eip.FileList, (*session).list),
		registry.Bind(eip.FileFind, (*session).find),
		registry.Bind(eip.FileSearch, (*session).search),
		registry.Bind(eip.FileWriteText, (*session).writeText),
		registry.Bind(eip.FilePatchText, (*session).patchText),
		registry.Bind(eip.FileCopy, (*session).copy),
		registry.Bind(eip.FileMkdir, (*session).mkdir),
		registry.Bind(eip.FileMove, (*session).move),
		registry.Bind(eip.FileRemove, (*session).remove),
		registry.Bind(eip.FileOpenReader, (*session).openReader),
		registry.Bind(eip.FileCloseReader, (*session).closeReader, registry.Inline, registry.Cleanup),
		registry.Bind(eip.FileOpenWriter, (*session).openWriter),
		registry.Bind(eip.FileCommitWriter, (*session).commitWriter),
		registry.Bind(eip.FileAbortWriter, (*session).abortWriter, registry.Cleanup),
		registry.Bind(eip.ExtFileEdit, (*session).editText),
		registry.Bind(eip.ExtTreeList, (*session).treeList),
		registry.Bind(eip.ExtTreeCompare, (*session).treeCompare),
		registry.Bind(eip.ExtTreeOpenReader, (*session).treeOpenReader),
		registry.Bind(eip.ExtTreeOpenWriter, (*session).treeOpenWriter),
		registry.Bind(eip.ExtTreeWrite, (*session).treeWrite),
	}
}

type session struct {
	*registry.Session
	// locks is shared by all sessions.
	locks *fileLocks
	// slices is where the session's searches wait for the CPUs.
	slices *timeslice.Queue
	// groups bounds how many groups of a batch's files are being written.
	groups *semaphore.Weighted
	// guarded is nil unless the sandbox guards some paths.
	guarded func(path string) bool
}

// Close has nothing to do: the device ends the session's transfers, which hold all that outlives a call.
func (*session) Close(context.Context) error { return nil }

// pageLimits bound a page of text or results.
type pageLimits struct {
	// Bytes bounds the page's own content, and Room the JSON of all that varies in the result.
	Bytes, Room int
}

func (s *session) pageLimits() pageLimits {
	return pageLimits{Bytes: int(min(s.Config.Limits.OutputPreviewBytes, int64(s.Room()))), Room: s.Room()}
}
