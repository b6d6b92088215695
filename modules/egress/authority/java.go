package authority

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // the format has it
	"encoding/binary"
	"fmt"
)

// The parts of a key store in the JKS format, which every Java reads.
const (
	jksStart            = "\xfe\xed\xfe\xed\x00\x00\x00\x02"
	jksCertificateEntry = 2
	// The digest begins with the usual password, "changeit" in UTF-16, and a text that the format fixes.
	jksDigestPrefix = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t" + "Mighty Aphrodite"
)

// JavaStore is the certificates that Java trusts, as the entries of its file cacerts.
type JavaStore struct {
	count   uint32
	entries []byte
}

// NewJavaStore takes the entries of a cacerts file. Of one in another format, as since Java 18, it has the roots instead.
func NewJavaStore(file []byte, roots *Roots) JavaStore {
	if rest, ok := bytes.CutPrefix(file, []byte(jksStart)); ok && len(rest) >= 4+sha1.Size {
		return JavaStore{binary.BigEndian.Uint32(rest), rest[4 : len(rest)-sha1.Size]}
	}
	var store JavaStore
	for _, block := range roots.blocks {
		store.count, store.entries = store.count+1, appendEntry(store.entries, fmt.Sprint("root", store.count), block.Bytes)
	}
	return store
}

// With returns a cacerts file that also trusts an authority.
func (s JavaStore) With(a *Authority) []byte {
	file := append(binary.BigEndian.AppendUint32([]byte(jksStart), s.count+1), s.entries...)
	file = appendEntry(file, "a13n-envd", a.root.Leaf.Raw)
	digest := sha1.New() //nolint:gosec // the format has it
	digest.Write([]byte(jksDigestPrefix))
	digest.Write(file)
	return digest.Sum(file)
}

func appendEntry(file []byte, alias string, certificate []byte) []byte {
	appendText := func(file []byte, text string) []byte {
		return append(binary.BigEndian.AppendUint16(file, uint16(len(text))), text...)
	}
	file = appendText(binary.BigEndian.AppendUint32(file, jksCertificateEntry), alias)
	// The time at which the entry was made.
	file = binary.BigEndian.AppendUint64(file, 0)
	file = binary.BigEndian.AppendUint32(appendText(file, "X.509"), uint32(len(certificate)))
	return append(file, certificate...)
}
