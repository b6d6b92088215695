package gitrepo

import (
	"slices"
	"strings"
)

// harmlessKeys gives, by section, the keys that name no program and hold no credential but in a URL.
// A star stands for all of a section's.
var harmlessKeys = map[string]string{
	"add": "*", "advice": "*", "am": "*", "apply": "*", "author": "*", "blame": "*", "branch": "*", "checkout": "*", "clean": "*",
	"color": "*", "column": "*", "committer": "*", "extensions": "*", "feature": "*", "fetch": "*", "fsck": "*", "grep": "*",
	"index": "*", "log": "*", "pack": "*", "pretty": "*", "pull": "*", "rebase": "*", "rerere": "*", "stash": "*", "status": "*",
	"transfer": "*", "url": "*", "versionsort": "*", "worktree": "*",

	"commit": "cleanup status template verbose",
	"core": "abbrev attributesfile autocrlf bare bigfilethreshold commentchar commitgraph compression eol excludesfile filemode " +
		"ignorecase logallrefupdates longpaths precomposeunicode preloadindex quotepath repositoryformatversion safecrlf " +
		"sharedrepository sparsecheckout sparsecheckoutcone symlinks untrackedcache whitespace worktree",
	"diff":      "algorithm binary colormoved colormovedws context indentheuristic mnemonicprefix noprefix renamelimit renames submodule wordregex xfuncname",
	"gc":        "auto autodetach autopacklimit pruneexpire reflogexpire reflogexpireunreachable",
	"help":      "autocorrect",
	"http":      "lowspeedlimit lowspeedtime postbuffer proxy sslcainfo sslverify version",
	"init":      "defaultbranch defaultobjectformat defaultrefformat",
	"lfs":       "concurrenttransfers fetchexclude fetchinclude locksverify repositoryformatversion url",
	"merge":     "autostash conflictstyle ff log renamelimit renames renormalize stat",
	"push":      "autosetupremote default followtags recursesubmodules",
	"remote":    "fetch mirror partialclonefilter promisor prune push pushdefault pushurl tagopt url",
	"safe":      "barerepository directory",
	"submodule": "active branch fetchjobs ignore recurse url",
	"tag":       "sort",
	"user":      "email name useconfigonly",
}

// Harmless reports whether the setting is known to make Git run nothing of its own choosing, and to hold no
// credential except as part of a URL.
func (s Setting) Harmless() bool {
	// Git's name for a setting ends at a NUL, so that [core "fsmonitor\0"] gives any key below it that meaning.
	if strings.Contains(s.Subsection, "\x00") {
		return false
	}
	if s.Section == "filter" {
		return s.Key == "required" || s.Subsection == "lfs" && slices.Contains([]string{
			"git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs smudge --skip -- %f", "git-lfs filter-process", "git-lfs filter-process --skip",
		}, s.Value)
	}
	keys := harmlessKeys[s.Section]
	return keys == "*" || slices.Contains(strings.Fields(keys), s.Key)
}
