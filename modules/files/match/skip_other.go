//go:build !amd64 && !arm64

package match

// skip has no vector code here, which leaves every position to the filter's exact test.
func (*filter) skip([]byte) int { return 0 }
