package authority

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"a13n-envd/internal/textfile"
)

// Roots are the certificates that the machine trusted when they were read. A session that is root may
// change the file later, and must not be believed.
type Roots struct {
	// PEM holds the certificates and nothing else of their file, since sessions get a copy.
	PEM []byte
	// Pool parses them when first called, which takes some milliseconds.
	Pool func() *x509.CertPool

	blocks []*pem.Block
}

// SystemBundles lists where systems keep their roots.
func SystemBundles() []string {
	return []string{
		"/etc/ssl/certs/ca-certificates.crt", // Debian, Alpine, Arch
		"/etc/pki/tls/certs/ca-bundle.crt",   // Fedora
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
		"/etc/ssl/ca-bundle.pem", // SUSE
		"/etc/ssl/cert.pem",
	}
}

// ReadRoots reads the given bundle, or the system's if path is empty.
func ReadRoots(path string) (*Roots, error) {
	if path != "" {
		return readBundle(path)
	}
	for _, path := range SystemBundles() {
		if roots, err := readBundle(path); !errors.Is(err, fs.ErrNotExist) {
			return roots, err
		}
	}
	return nil, errors.New("the system has no CA bundle; install ca-certificates, or name a bundle in SSL_CERT_FILE")
}

func readBundle(path string) (*Roots, error) {
	blocks, err := textfile.ReadPEMBlocks(path)
	if err != nil {
		return nil, fmt.Errorf("reading the CA bundle %s: %w", path, err)
	}
	blocks = slices.DeleteFunc(blocks, func(block *pem.Block) bool { return block.Type != certificateBlock })
	if len(blocks) == 0 {
		return nil, fmt.Errorf("the CA bundle %s holds no PEM certificate", path)
	}
	texts := make([][]byte, len(blocks))
	for i, block := range blocks {
		texts[i] = pem.EncodeToMemory(block)
	}
	roots := &Roots{PEM: slices.Concat(texts...), blocks: blocks}
	roots.Pool = sync.OnceValue(func() *x509.CertPool {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM(roots.PEM)
		return pool
	})
	return roots, nil
}
