package trail

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"a13n-envd/platform"
)

const (
	lockName = "lock"
	// fullBytes is the size at which a file takes no more. All who share a trail must agree on it.
	fullBytes = 4 << 20
)

// Dir returns the trail's folder within a state folder.
func Dir(stateDir string) string { return filepath.Join(stateDir, "audit") }

func fileName(number int) string { return fmt.Sprintf("%08d.jsonl", number) }

// fileNumbers lists a trail's files, oldest first.
func fileNumbers(dir string) (numbers []int, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if number, _ := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".jsonl")); number > 0 && fileName(number) == entry.Name() {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// files appends to a trail. It holds nothing open in between, so another daemon may have written or
// rotated, and the owner may have deleted the whole.
type files struct {
	system platform.Files
	dir    string
	// keep is how many files may exist.
	keep int
	// number is that of the file last written to, or 0.
	number int
}

// append writes records in order, and returns how many are now in the trail.
func (f *files) append(bodies [][]byte) (int, error) {
	lock, err := f.lock()
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	file, size, err := f.openNewest()
	if err != nil {
		return 0, err
	}
	defer file.Close()
	end, previous, err := lastLine(file, size)
	if err != nil {
		return 0, err
	}

	var lines []byte
	if end == 0 {
		if previous, err = f.lastHash(f.number - 1); err != nil {
			return 0, err
		}
		lines, previous = appendLine(lines, body(&Record{Type: Header, Number: f.number, Previous: previous}), previous)
	}
	if end < size {
		if err := file.Truncate(end); err != nil {
			return 0, err
		}
		lines, previous = appendLine(lines, body(&Record{Type: Lost, Count: 1, Cause: "a daemon or the machine stopped while writing"}), previous)
	}
	own := bytes.Count(lines, newline)
	for _, text := range bodies {
		lines, previous = appendLine(lines, text, previous)
	}
	written, err := writeLines(file, lines, end)
	return max(written-own, 0), err
}

var newline = []byte{'\n'}

// writeLines returns how many lines were written whole. If the disk fills up, it leaves no part of the next.
func writeLines(file *os.File, lines []byte, offset int64) (int, error) {
	if _, err := file.Seek(offset, 0); err != nil {
		return 0, err
	}
	n, err := file.Write(lines)
	whole := lines[:bytes.LastIndexByte(lines[:n], '\n')+1]
	if len(whole) < n {
		// If this fails too, the next write finds the part and removes it.
		_ = file.Truncate(offset + int64(len(whole)))
	}
	return bytes.Count(whole, newline), err
}

// lock keeps other daemons out until the file is closed.
func (f *files) lock() (*os.File, error) {
	path := filepath.Join(f.dir, lockName)
	if lock, err := platform.OpenLocked(f.system, path, true); !errors.Is(err, fs.ErrNotExist) {
		return lock, err
	}
	if err := f.system.PrivateDir(f.dir); err != nil {
		return nil, err
	}
	return platform.OpenLocked(f.system, path, true)
}

// openNewest opens the file to append to, which it begins if the last is full.
func (f *files) openNewest() (*os.File, int64, error) {
	// No later file is begun before this one is full.
	if file, size, err := f.open(f.number, 0); err == nil {
		if size < fullBytes {
			return file, size, nil
		}
		file.Close()
	}
	numbers, err := fileNumbers(f.dir)
	if err == nil {
		err = f.system.PrivateDir(f.dir)
	}
	if err != nil {
		return nil, 0, err
	}
	f.number = slices.Max(append(numbers, 1))
	if info, err := os.Stat(f.path(f.number)); err == nil && info.Size() >= fullBytes {
		f.number++
	}
	for _, old := range numbers {
		// Windows keeps a file that is being read. That one and those after it wait, so that no gap opens.
		if old > f.number-f.keep || os.Remove(f.path(old)) != nil {
			break
		}
	}
	return f.open(f.number, os.O_CREATE)
}

func (f *files) path(number int) string { return filepath.Join(f.dir, fileName(number)) }

func (f *files) open(number, flag int) (*os.File, int64, error) {
	file, err := os.OpenFile(f.path(number), os.O_RDWR|flag, 0o600)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

// lastHash returns that of a file, or "" if there is no such file.
func (f *files) lastHash(number int) (string, error) {
	file, size, err := f.open(number, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	_, hash, err := lastLine(file, size)
	return hash, err
}

// lastLine returns where a file's last whole line ends, and that line's hash.
func lastLine(file *os.File, size int64) (end int64, hash string, err error) {
	for length := int64(sealBytes); ; length *= 16 {
		start := max(size-length, 0)
		tail := make([]byte, size-start)
		if _, err := file.ReadAt(tail, start); err != nil {
			return 0, "", err
		}
		if whole := tail[:bytes.LastIndexByte(tail, '\n')+1]; len(whole) >= sealBytes || start == 0 {
			_, hash = unseal(whole)
			return start + int64(len(whole)), hash, nil
		}
	}
}
