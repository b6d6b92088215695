package eip

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"
	"time"
)

// Listed is an entry of a listing.
type Listed struct {
	TreeEntry
	// Problem, unless empty, says why the entry cannot be copied.
	Problem string
}

const (
	// unixEpoch and endOfTime are the start of the years 1970 and 10000, in a listing's seconds.
	unixEpoch = 62135596800
	endOfTime = unixEpoch + 253402300800
	// maxListedText leaves room to name an entry whose path is too long to be copied.
	maxListedText = 2 * MaxTreePathBytes
)

var (
	listedKinds = [...]FileKind{KindFile, KindDirectory, KindSymlink, KindOther}

	// ErrBadListing reports a listing that is malformed.
	ErrBadListing = errors.New("the listing is malformed, or has a path that leads out of its tree")
)

// Listing builds a listing. The zero value is empty.
//
// A listing packs entries, since comparing a large tree in JSON would take longer than examining it.
// Each entry is these unsigned varints, where a text is its length and then its bytes:
//
//	how many bytes its path shares with the one before; the rest of the path, a text
//	the kind: 0 file, 1 directory, 2 symlink, 3 other
//	the size
//	the permissions plus one, or 0
//	seconds since the start of year 1, and nanoseconds; both are 0 if the time is unknown
//	the target, a text; the problem, a text
type Listing struct {
	Bytes []byte
	Count int
	last  string
}

// Add appends an entry.
func (l *Listing) Add(e *Listed) {
	number := func(n uint64) { l.Bytes = binary.AppendUvarint(l.Bytes, n) }
	text := func(s string) {
		number(uint64(len(s)))
		l.Bytes = append(l.Bytes, s...)
	}
	shared := 0
	for shared < min(len(l.last), len(e.Path)) && l.last[shared] == e.Path[shared] {
		shared++
	}
	number(uint64(shared))
	text(e.Path[shared:])
	number(uint64(slices.Index(listedKinds[:], e.Kind)))
	number(e.Size)
	if e.Permissions == nil {
		number(0)
	} else {
		number(uint64(*e.Permissions) + 1)
	}
	number(uint64(e.ModifiedAt.Unix() + unixEpoch))
	number(uint64(e.ModifiedAt.Nanosecond()))
	text(e.Target)
	text(e.Problem)
	l.last = e.Path
	l.Count++
}

// ParseListing yields a listing's entries, or ends with [ErrBadListing]. No path that it yields is absolute,
// or has a NUL or an empty, "." or ".." segment, except the root's own ".". A path need not be UTF-8.
func ParseListing(listing []byte) iter.Seq2[Listed, error] {
	return func(yield func(Listed, error) bool) {
		p := listingParser{rest: listing}
		for count := 1; len(p.rest) > 0; count++ {
			entry := p.entry()
			if p.failed || count > MaxListedEntries {
				yield(Listed{}, ErrBadListing)
				return
			}
			if !yield(entry, nil) {
				return
			}
		}
	}
}

// listingParser returns zeros once it has failed.
type listingParser struct {
	rest   []byte
	last   string
	failed bool
}

func (p *listingParser) number(most uint64) uint64 {
	n, size := binary.Uvarint(p.rest)
	if p.failed || size <= 0 || n > most {
		p.failed = true
		return 0
	}
	p.rest = p.rest[size:]
	return n
}

func (p *listingParser) text() []byte {
	size := int(p.number(maxListedText))
	if size > len(p.rest) {
		p.failed = true
		return nil
	}
	text := p.rest[:size]
	p.rest = p.rest[size:]
	return text
}

func (p *listingParser) entry() (e Listed) {
	shared := p.number(uint64(len(p.last)))
	e.Path = p.last[:shared] + string(p.text())
	e.Kind = listedKinds[p.number(uint64(len(listedKinds)-1))]
	e.Size = p.number(math.MaxInt64)
	if permissions := p.number(stickyBit | 0o777 + 1); permissions > 0 {
		e.Permissions = new(uint32(permissions - 1))
	}
	seconds := int64(p.number(endOfTime - 1))
	e.ModifiedAt = time.Unix(seconds-unixEpoch, int64(p.number(uint64(time.Second-1)))).UTC()
	e.Target = string(p.text())
	e.Problem = string(p.text())
	p.failed = p.failed || len(e.Path) > maxListedText || !wellFormed(e.Path)
	p.last = e.Path
	return e
}
