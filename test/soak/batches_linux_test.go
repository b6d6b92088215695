package soak

import (
	"errors"
	"io"
	"slices"
	"strconv"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

// someOfTree picks among the files that only batches change. There are enough for some batches to be
// flushed together, and others one by one.
func (a *actor) someOfTree() (names []string) {
	const files = 16
	for _, i := range a.random.Perm(files)[:1+a.random.IntN(files)] {
		name := a.name + "/tree/" + strconv.Itoa(i)
		if a.files[name] == nil {
			a.files[name] = []string{absent}
		}
		names = append(names, name)
	}
	return names
}

func (a *actor) tree() eip.Tree { return eip.Tree{Root: a.session.Descriptor.WorkingDirectory} }

func (a *actor) writeBatch() error {
	changes := eip.TreeChanges{Folders: []eip.TreeEntry{{Path: a.name + "/tree", Kind: eip.KindDirectory}}}
	texts := map[string]string{}
	var content []byte
	for _, name := range a.someOfTree() {
		texts[name] = a.text(5000)
		changes.Entries = append(changes.Entries, eip.TreeEntry{Path: name, Kind: eip.KindFile, Size: uint64(len(texts[name]))})
		content = append(content, texts[name]...)
	}
	a.requests.Add(2)
	opened, err := client.Call(a.t.Context(), a.session, eip.ExtTreeOpenWriter, eip.TreeOpenWriterParams{Tree: a.tree(), Size: uint64(len(content))})
	if err != nil {
		return err
	}
	writer, err := a.session.AttachWriter(a.t.Context(), opened)
	if err != nil {
		return err
	}
	defer writer.Close()
	if _, err := writer.Write(content); err != nil {
		return err
	}
	result, err := writer.CommitTree(eip.TreeWriteParams{Tree: a.tree(), TreeChanges: changes})
	for _, failure := range result.Failures {
		delete(texts, failure.Path)
	}
	a.settle(err, texts)
	if len(result.Failures) > 0 {
		return errors.New(result.Failures[0].Message)
	}
	return err
}

func (a *actor) readBatch() error {
	names := a.someOfTree()
	a.requests.Add(2)
	read, reader, err := a.session.OpenBatch(a.t.Context(), eip.TreeOpenReaderParams{Tree: a.tree(), Paths: names})
	if err != nil {
		return err
	}
	defer reader.Close()
	content, err := io.ReadAll(reader)
	if err != nil {
		return err
	}
	for _, file := range read.Files {
		size := min(file.Size, uint64(len(content)))
		a.assertAmong(file.Path, string(content[:size]), a.files[file.Path])
		content = content[size:]
	}
	assert.Check(a.t, len(content) == 0 && len(read.Files)+len(read.Failures) == len(names), "%v came back as %+v", names, read)
	for _, failure := range read.Failures {
		if !slices.Contains(a.files[failure.Path], absent) {
			return errors.New(failure.Message)
		}
	}
	return nil
}
