package treecopy

import (
	"fmt"
	"os"

	"a13n-envd/eip"
)

// maxSpoolMemory holds the pages of some 300,000 entries.
const maxSpoolMemory = 8 << 20

// spool keeps the pages of a listing between the two passes: the first in memory, and the rest in a temporary file.
type spool struct {
	first      []page
	firstBytes int
	file       *os.File
	// stored has the sizes of the pages in the file.
	stored []struct{ listing, states int }
}

func (s *spool) isEmpty() bool { return len(s.first) == 0 }

func (s *spool) add(p page) (err error) {
	if s.firstBytes < maxSpoolMemory {
		s.first, s.firstBytes = append(s.first, p), s.firstBytes+len(p.listing)+len(p.states)
		return nil
	}
	if s.file == nil {
		s.file, err = os.CreateTemp("", "a13n-envd-cp-")
	}
	if err == nil {
		_, err = s.file.Write(append(p.listing, p.states...))
	}
	if err != nil {
		return fmt.Errorf("its listing is too long for memory, and could not be stored: %w", err)
	}
	s.stored = append(s.stored, struct{ listing, states int }{len(p.listing), len(p.states)})
	return nil
}

// each visits the entries of all pages.
func (s *spool) each(visit func(*eip.Listed, eip.TreeState) error) error {
	for _, p := range s.first {
		if err := p.each(visit); err != nil {
			return err
		}
	}
	var offset int64
	for _, size := range s.stored {
		both := make([]byte, size.listing+size.states)
		if _, err := s.file.ReadAt(both, offset); err != nil {
			return err
		}
		if err := (page{both[:size.listing], both[size.listing:]}).each(visit); err != nil {
			return err
		}
		offset += int64(len(both))
	}
	return nil
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
		os.Remove(s.file.Name())
	}
}
