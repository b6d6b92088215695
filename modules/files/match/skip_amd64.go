package match

import (
	"github.com/segmentio/asm/cpu"
	"github.com/segmentio/asm/cpu/x86"
)

// skip returns a number of leading bytes at which no needle starts.
func (f *filter) skip(text []byte) int {
	switch {
	case !cpu.X86.Has(x86.AVX2):
		return 0
	case f.lone != nil:
		return skipLoneAVX2(f.lone, text)
	}
	return skipAVX2(&f.rough, text)
}

//go:noescape
func skipLoneAVX2(lone *maskedNeedle, text []byte) int

//go:noescape
func skipAVX2(tables *nibbleTables, text []byte) int
