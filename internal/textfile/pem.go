package textfile

import (
	"bytes"
	"encoding/pem"
	"errors"
	"strings"
)

// ReadPEM reads a file of certificates or keys, which may have been joined from files that different
// editors saved. Package pem silently skips a block that it cannot decode, so here that is an error.
func ReadPEM(path string) ([]byte, error) {
	data, _, err := readPEM(path)
	return data, err
}

// ReadPEMBlocks is ReadPEM for a caller that would decode the text.
func ReadPEMBlocks(path string) ([]*pem.Block, error) {
	_, blocks, err := readPEM(path)
	return blocks, err
}

func readPEM(path string) (data []byte, blocks []*pem.Block, err error) {
	if data, err = readBytes(path, MaxBytes); err != nil {
		return nil, nil, err
	}
	// PEM is ASCII. Dropping byte order marks and zero bytes therefore decodes any mix of UTF-8 and UTF-16.
	text := string(data)
	for _, dropped := range []string{"\xef\xbb\xbf", "\xff\xfe", "\xfe\xff", "\x00"} {
		text = strings.ReplaceAll(text, dropped, "")
	}
	// A file with no final newline runs into the next one.
	data = append(data[:0], strings.ReplaceAll(text, "----------BEGIN ", "-----\n-----BEGIN ")...)

	begun := 0
	for line := range bytes.Lines(data) {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("-----BEGIN ")) {
			begun++
		}
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) < begun {
		return nil, nil, errors.New("one of its PEM blocks is cut short, indented or not valid base64")
	}
	return data, blocks, nil
}
