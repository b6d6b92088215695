package text

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"a13n-envd/internal/buffers"
)

const (
	// sectionBytes stays in a CPU's cache between reading and counting.
	sectionBytes = 64<<10 - utf8.UTFMax
	// minSharedLines is as many as make it worth waking other CPUs.
	minSharedLines = 20_000
	maxWorkers     = 4
)

// section is a part of a file that is text, and starts and ends between characters.
type section struct {
	end   int64
	lines uint64
}

// SkipSections passes over most of a file's first lines, on several CPUs. It returns an offset, and how many
// lines end before it: always fewer than were asked for. A [Reader] does the rest, and meets whatever is not text.
func SkipSections(ctx context.Context, file io.ReaderAt, size int64, lines uint64) (offset int64, skipped uint64) {
	// Rounds bound the memory for a huge file.
	const roundSections = 4096
	for whole := lines >= minSharedLines; whole && offset+sectionBytes < size; {
		sections := make([]section, min((size-offset)/sectionBytes, roundSections))
		countSections(ctx, file, offset, sections, lines-skipped)
		for _, s := range sections {
			if whole = s.end > 0 && skipped+s.lines < lines; !whole {
				break
			}
			offset, skipped = s.end, skipped+s.lines
		}
	}
	return offset, skipped
}

// countSections fills in sections until they have enough lines, or one is not text.
func countSections(ctx context.Context, file io.ReaderAt, start int64, sections []section, enough uint64) {
	var next atomic.Int64
	var counted atomic.Uint64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		workers.Go(func() {
			buffer := buffers.Get(sectionBytes + utf8.UTFMax)
			defer buffers.Put(buffer)
			for i := next.Add(1) - 1; i < int64(len(sections)) && counted.Load() < enough && ctx.Err() == nil; i = next.Add(1) - 1 {
				if sections[i] = readSection(file, start+i*sectionBytes, i == 0, buffer); sections[i].end == 0 {
					next.Store(int64(len(sections)))
				}
				counted.Add(sections[i].lines)
			}
		})
	}
	workers.Wait()
}

// readSection returns nothing if the section is cut short or is not text. A character that lies across two
// sections belongs to the first.
func readSection(file io.ReaderAt, offset int64, isFirst bool, buffer []byte) section {
	if n, _ := file.ReadAt(buffer, offset); n < len(buffer) {
		return section{}
	}
	nextCharacter := func(from int) (i int) {
		for i = from; i < from+utf8.UTFMax-1 && !utf8.RuneStart(buffer[i]); i++ {
		}
		return i
	}
	start, end := 0, nextCharacter(sectionBytes)
	if !isFirst {
		start = nextCharacter(0)
	}
	if !Valid(buffer[start:end]) {
		return section{}
	}
	return section{offset + int64(end), uint64(bytes.Count(buffer[start:end], []byte("\n")))}
}
