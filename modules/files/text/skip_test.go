package text

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"gotest.tools/v3/assert"
)

func TestSkippedSectionsAreTextWithTheLinesThatWereCounted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "é", "€", "😀", "\n"}
	var clean []byte
	for len(clean) < 8*sectionBytes {
		clean = append(clean, pieces[random.IntN(len(pieces))]...)
	}
	total := uint64(bytes.Count(clean, []byte("\n")))
	for round := range 200 {
		file, lines := bytes.Clone(clean), minSharedLines+random.Uint64N(total)
		damaged := round%2 == 1
		if damaged {
			// Near the border of two sections.
			file[(1+random.IntN(7))*sectionBytes-4+random.IntN(9)] = []byte{0, 0x80, 0xf0, 'a'}[random.IntN(4)]
		}

		offset, skipped := SkipSections(t.Context(), bytes.NewReader(file), int64(len(file)), lines)

		assert.Assert(t, Valid(file[:offset]))
		assert.Equal(t, skipped, uint64(bytes.Count(file[:offset], []byte("\n"))))
		assert.Assert(t, skipped < lines)
		assert.Assert(t, damaged || min(lines, total)-skipped < total/4)
	}
}
