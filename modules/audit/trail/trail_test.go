package trail

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"gotest.tools/v3/assert"
	"gotest.tools/v3/assert/cmp"

	"a13n-envd/platform/native"
)

var system = native.OS()

func newWriter(dir string) *Writer {
	return NewWriter(system, dir, 3*fullBytes, "test", hclog.NewNullLogger())
}

func write(t *testing.T, w *Writer, paths ...string) {
	t.Helper()
	for _, path := range paths {
		w.Add(&Record{Type: File, Action: Write, Path: path})
	}
	assert.Check(t, w.Close(t.Context()))
}

// read returns what is new: the path of each file's record, and the type and count of a loss.
func read(t *testing.T, r *Reader) (all []string) {
	t.Helper()
	assert.NilError(t, r.Read(func(line *Line) error {
		record, err := line.Record()
		switch {
		case err != nil:
		case record.Type == File:
			all = append(all, record.Path)
		case record.Type == Lost:
			all = append(all, "lost "+strconv.FormatUint(record.Count, 10))
		}
		return err
	}))
	return all
}

func verify(t *testing.T, dir string) *Verdict {
	t.Helper()
	verdict, err := Verify(dir)
	assert.NilError(t, err)
	return verdict
}

func TestDaemonsShareOneChainThatRotates(t *testing.T) {
	dir, padding := filepath.Join(t.TempDir(), "state", "audit"), strings.Repeat("x", 60_000)
	const daemons, each = 3, 100
	var all sync.WaitGroup
	for daemon := range daemons {
		all.Go(func() {
			w := newWriter(dir)
			for i := range each {
				write(t, w, strconv.Itoa(daemon)+" "+strconv.Itoa(i)+" "+padding)
			}
		})
	}
	all.Wait()

	numbers, err := fileNumbers(dir)
	assert.NilError(t, err)
	assert.DeepEqual(t, numbers, []int{3, 4, 5})
	verdict := verify(t, dir)
	assert.Check(t, verdict.Rotated && verdict.Breaks == 0, "%+v", verdict)
	last := map[string]int{}
	for _, path := range read(t, &Reader{Dir: dir}) {
		fields := strings.Fields(path)
		i, _ := strconv.Atoi(fields[1])
		before, seen := last[fields[0]]
		assert.Check(t, !seen || i == before+1, "%d follows %d", i, before)
		last[fields[0]] = i
	}
	for _, i := range last {
		assert.Equal(t, i, each-1)
	}

	assert.NilError(t, os.Remove(filepath.Join(dir, fileName(4))))
	assert.DeepEqual(t, verify(t, dir).Faults, []string{"00000004.jsonl is missing"})
}

func TestVerifyFindsEachKindOfAlteration(t *testing.T) {
	for name, alter := range map[string]func([][]byte) [][]byte{
		"changed":  func(l [][]byte) [][]byte { l[2] = bytes.Replace(l[2], []byte("two"), []byte("2"), 1); return l },
		"removed":  func(l [][]byte) [][]byte { return slices.Delete(l, 2, 3) },
		"repeated": func(l [][]byte) [][]byte { return slices.Insert(l, 2, l[1]) },
		"swapped":  func(l [][]byte) [][]byte { l[2], l[3] = l[3], l[2]; return l },
		"junk":     func(l [][]byte) [][]byte { return slices.Insert(l, 2, []byte("junk\n")) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, newWriter(dir), "one", "two", "three")
			assert.Equal(t, verify(t, dir).Breaks, 0)
			path := filepath.Join(dir, fileName(1))
			text, err := os.ReadFile(path)
			assert.NilError(t, err)
			assert.NilError(t, os.WriteFile(path, bytes.Join(alter(bytes.SplitAfter(text, newline)), nil), 0o600))
			assert.Check(t, cmp.Contains(verify(t, dir).Faults[0], "line 3 of 00000001.jsonl"))
		})
	}
}

func TestALineThatWasCutShortIsRecordedAsLost(t *testing.T) {
	for _, part := range []string{"{", `{"v":1,"path":"` + strings.Repeat("x", 5000), strings.Repeat("\x00", 70_000)} {
		dir := t.TempDir()
		reader := &Reader{Dir: dir}
		write(t, newWriter(dir), "before")
		file, err := os.OpenFile(filepath.Join(dir, fileName(1)), os.O_WRONLY|os.O_APPEND, 0)
		assert.NilError(t, err)
		_, err = file.WriteString(part)
		assert.NilError(t, err)
		assert.NilError(t, file.Close())
		assert.DeepEqual(t, read(t, reader), []string{"before"})

		write(t, newWriter(dir), "after")
		assert.DeepEqual(t, read(t, reader), []string{"lost 1", "after"})
		assert.Equal(t, verify(t, dir).Breaks, 0)
	}
}

func TestRecordsOutlastAFailureAndTheRestAreCounted(t *testing.T) {
	obstacle := filepath.Join(t.TempDir(), "state")
	assert.NilError(t, os.WriteFile(obstacle, nil, 0o600))
	w, padding := newWriter(Dir(obstacle)), strings.Repeat("x", 1<<20)
	const added = 12
	for range added {
		w.Add(&Record{Type: File, Path: padding})
	}
	assert.Check(t, w.Flush(t.Context()) != nil)
	assert.Check(t, w.Trouble() != nil)
	assert.Check(t, cmp.ErrorContains(w.Close(t.Context()), "12 records were never written"))

	assert.NilError(t, os.Remove(obstacle))
	for w.Close(t.Context()) != nil { //nolint:revive // a write that began before the removal may yet fail
	}
	write(t, w, "after")
	assert.Check(t, w.Trouble())
	paths := read(t, &Reader{Dir: Dir(obstacle)})
	assert.DeepEqual(t, paths[8:], []string{"lost 4", "after"})
	assert.Equal(t, verify(t, Dir(obstacle)).Lost, uint64(4))
}

func TestOnlyTheFirstCallerWaitsForADeadDisk(t *testing.T) {
	dir := t.TempDir()
	w := newWriter(dir)
	lock, err := w.files.lock()
	assert.NilError(t, err)
	w.Add(&Record{Type: File, Path: "held"})
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorIs(t, w.Flush(impatient), errSlow)
	assert.ErrorIs(t, w.Flush(t.Context()), errSlow)
	assert.ErrorIs(t, w.Trouble(), errSlow)

	assert.NilError(t, lock.Close())
	write(t, w, "after")
	assert.DeepEqual(t, read(t, &Reader{Dir: dir}), []string{"held", "after"})
}

func TestATrailThatIsDeletedBeginsAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "audit")
	w, reader := newWriter(dir), &Reader{Dir: dir}
	write(t, w, "one", "two", "three")
	read(t, reader)
	assert.NilError(t, os.RemoveAll(dir))
	write(t, w, "anew")
	assert.DeepEqual(t, read(t, reader), []string{"anew"})
	assert.Equal(t, verify(t, dir).Breaks, 0)
}

func TestAStoredLineHoldsNothingThatATerminalObeys(t *testing.T) {
	dir := t.TempDir()
	const path = "a\x1b[2J\x7f\u009b\u202e\u2028\U000e0001é\n"
	write(t, newWriter(dir), path)
	text, err := os.ReadFile(filepath.Join(dir, fileName(1)))
	assert.NilError(t, err)
	assert.Check(t, cmp.Contains(string(text), `"a\u001b[2J\u007f\u009b\u202e\u2028\udb40\udc01é\n"`))
	assert.DeepEqual(t, read(t, &Reader{Dir: dir}), []string{path})
}
