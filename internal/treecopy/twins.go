package treecopy

import (
	"context"
	"errors"
	"hash/maphash"
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"

	"a13n-envd/eip"
)

// Twins are names in one folder that differ only in case, or in how accents are encoded. Windows and macOS
// usually treat them as one name, so that the second would overwrite the first.

var foldSeed = maphash.MakeSeed()

// fold returns a number that twins share.
func fold(name string) uint64 {
	return maphash.String(foldSeed, strings.ToLower(norm.NFC.String(name)))
}

// foldedNames holds the names of one folder.
type foldedNames struct {
	// source has the path of the first entry with each name.
	source map[uint64]string
	// destination counts the names in the folder's copy, when that was last listed.
	destination map[uint64]int
}

// checkTwin fails if an entry is the twin of an earlier one, and the destination does not keep them apart.
func (s *sender) checkTwin(ctx context.Context, relative string) (err error) {
	if s.current == nil || s.DryRun != nil {
		return nil
	}
	names, folded := &s.current.names, fold(path.Base(relative))
	earlier, isTwin := names.source[folded]
	if !isTwin {
		if names.source == nil {
			names.source = map[uint64]string{}
		}
		names.source[folded] = relative
		return nil
	}
	if names.destination[folded] > 1 {
		return nil
	}
	// Once the earlier one has arrived or failed, a destination that treats the names as one has both or neither.
	s.drain(ctx)
	for _, twin := range []string{relative, earlier} {
		if _, absent := s.to.Below(twin).Top(ctx); absent != nil {
			// Any other error occurs again during the copy, which reports it.
			return nil
		}
	}
	if names.destination, err = s.countNames(ctx, s.current.Path); err != nil || names.destination[folded] > 1 {
		return err
	}
	return errors.New("the destination treats its name as that of another entry, which differs only in case or accents; rename one of them")
}

func (s *sender) countNames(ctx context.Context, dir string) (map[uint64]int, error) {
	tree := s.to
	if dir != "." {
		tree = tree.Below(dir)
	}
	deeper := Exclusion{Globs: []string{"/*/*"}, Filter: func(relative string, _ bool) bool { return strings.Contains(relative, "/") }}
	counts := map[uint64]int{}
	return counts, tree.list(ctx, deeper, s.messageBytes, func(listing []byte) error {
		for entry, err := range eip.ParseListing(listing) {
			if err != nil {
				return err
			}
			counts[fold(entry.Path)]++
		}
		return nil
	})
}
