package match

// skip returns a number of leading bytes at which no needle starts.
func (f *filter) skip(text []byte) int { return skipNEON(&f.rough, text) }

//go:noescape
func skipNEON(tables *nibbleTables, text []byte) int
