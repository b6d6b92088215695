package match

import (
	"iter"
	"math/bits"
)

// filter finds the places in a text where any of its needles lies.
type filter struct {
	exact [needleWidth][256]uint64 // by offset and byte, the needles that allow it
	rough nibbleTables
	// lone is set for the usual query, a plain word, which it finds in under half the instructions.
	lone *maskedNeedle
}

// maskedNeedle is a needle whose every byte has some bits fixed and the others free, as a letter of any case has.
type maskedNeedle struct{ mask, value [needleWidth]byte }

// masked returns nil for a needle that is not of that kind.
func masked(n *needle) *maskedNeedle {
	var m maskedNeedle
	for offset := range n {
		inAll, inAny, count := byte(0xFF), byte(0), 0
		for b := range n[offset].all() {
			inAll, inAny, count = inAll&b, inAny|b, count+1
		}
		free := inAll ^ inAny
		if count != 1<<bits.OnesCount8(free) {
			return nil
		}
		m.mask[offset], m.value[offset] = ^free, inAll
	}
	return &m
}

// nibbleTables is the part of a filter that fits vector registers. The needles share eight bits,
// and the low and the high half of a byte are looked up apart, so it passes more than it should.
type nibbleTables [needleWidth]struct{ low, high [16]byte }

func newFilter(needles []needle) *filter {
	if len(needles) == 0 {
		return nil
	}
	f := &filter{}
	if len(needles) == 1 {
		f.lone = masked(&needles[0])
	}
	for i, n := range needles {
		bit := byte(1) << (i * 8 / len(needles)) // neighbors are the most alike
		for offset := range n {
			for b := range n[offset].all() {
				f.exact[offset][b] |= 1 << i
				f.rough[offset].low[b%16] |= bit
				f.rough[offset].high[b/16] |= bit
			}
		}
	}
	return f
}

// index returns the first position of a needle, or -1. The end of the text may cut the needle short.
func (f *filter) index(text []byte) int {
	for i := 0; i < len(text); {
		i += f.skip(text[i:])
		for end := min(i+16, len(text)); i < end; i++ {
			if f.startsWithNeedle(text[i:]) {
				return i
			}
		}
	}
	return -1
}

func (f *filter) passesAny(pieces iter.Seq[[]byte]) bool {
	for piece := range pieces {
		if f.index(piece) >= 0 {
			return true
		}
	}
	return false
}

func (f *filter) startsWithNeedle(text []byte) bool {
	if len(text) >= needleWidth {
		return f.exact[0][text[0]]&f.exact[1][text[1]]&f.exact[2][text[2]]&f.exact[3][text[3]] != 0
	}
	needles := ^uint64(0)
	for offset, b := range text {
		needles &= f.exact[offset][b]
	}
	return needles != 0
}
