package confine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"reflect"

	"a13n-envd/eip"
	"a13n-envd/internal/buffers"
	"a13n-envd/platform"
)

// kind says what a message is.
type kind byte

const (
	// From the daemon: a call with its name and parameters, one whose context has ended already, and
	// the end of a running call's context.
	kindCall kind = iota + 1
	kindEndedCall
	kindCancel
	// From the worker: a call's result, its failure, or its panic.
	kindResult
	kindFailure
	// A result that has files. An empty kindResult follows once the worker has closed its own copies,
	// and only then does the daemon use them: some FUSE file systems end a write at any close.
	kindResultWithFiles
	kindCrash
)

// headerSize covers the kind, the number of the call, the set of files, and the lengths of the name and the content.
const headerSize = 1 + 8 + 1 + 1 + 4

// message is one that has been received. Its body is JSON, and its content the bytes that were left out of that.
type message struct {
	kind    kind
	number  uint64
	name    string
	body    []byte
	content []byte
	// present has a bit for each of the body's file fields, set if the next of files is that field's.
	present byte
	files   []*os.File
	buffer  []byte
}

// send lends the files of value, which is a pointer to a struct or nil.
func send(link platform.Link, kind kind, number uint64, name string, value any) error {
	var present byte
	var files []*os.File
	for i, field := range fileFields(value) {
		if *field != nil {
			present, files = present|1<<i, append(files, *field)
		}
	}
	out := binary.LittleEndian.AppendUint64(append(buffers.Get(0), byte(kind)), number)
	content := *contentField(value)
	out = binary.LittleEndian.AppendUint32(append(out, present, byte(len(name))), uint32(len(content)))
	out = append(append(buffers.Grow(out, len(name)+len(content)), name...), content...)
	if value != nil {
		out = eip.Append(out, value)
	}
	defer buffers.Put(out)
	return link.Send(out, files)
}

// receive returns a message that the caller must decode or discard.
func receive(link platform.Link, limit int) (*message, error) {
	in, files, err := link.Receive(limit)
	if err != nil {
		return nil, err
	}
	m := &message{files: files, buffer: in}
	var nameEnd, contentEnd int64 = 0, headerSize
	if len(in) >= headerSize {
		nameEnd = headerSize + int64(in[10])
		contentEnd = nameEnd + int64(binary.LittleEndian.Uint32(in[11:]))
	}
	if int64(len(in)) < contentEnd || bits.OnesCount8(in[9]) != len(files) {
		m.discard()
		return nil, errors.New("a malformed message")
	}
	m.kind, m.number, m.present = kind(in[0]), binary.LittleEndian.Uint64(in[1:]), in[9]
	m.name, m.content, m.body = string(in[headerSize:nameEnd]), in[nameEnd:contentEnd], in[contentEnd:]
	return m, nil
}

// decode fills in a pointer to a struct, whose files are then the caller's.
func (m *message) decode(value any) error {
	defer m.discard()
	fields := fileFields(value)
	if bits.Len8(m.present) > len(fields) {
		return errors.New("a message has more files than its call")
	}
	if err := eip.Unmarshal(m.body, value); err != nil {
		return err
	}
	if len(m.content) > 0 {
		*contentField(value) = bytes.Clone(m.content)
	}
	for i, field := range fields {
		if m.present&(1<<i) != 0 {
			*field, m.files = m.files[0], m.files[1:]
		}
	}
	return nil
}

func (m *message) discard() {
	for _, file := range m.files {
		file.Close()
	}
	buffers.Put(m.buffer)
}

// fieldsOf returns the addresses of the top-level fields of one type in a pointer to a struct.
func fieldsOf[T any](value any) (fields []*T) {
	if value == nil {
		return nil
	}
	object := reflect.ValueOf(value).Elem()
	for i := range object.NumField() {
		if field := object.Field(i); field.Type() == reflect.TypeFor[T]() && field.CanSet() {
			fields = append(fields, field.Addr().Interface().(*T))
		}
	}
	return fields
}

func fileFields(value any) []**os.File {
	fields := fieldsOf[*os.File](value)
	if len(fields) > platform.MaxLinkFiles {
		panic(fmt.Sprintf("worker: too many files in %T", value))
	}
	return fields
}

// contentField returns the address of the [Content] in a pointer to a struct, or of a spare one.
func contentField(value any) *Content {
	if found := fieldsOf[Content](value); len(found) > 0 {
		return found[0]
	}
	return new(Content)
}

func closeFileFields(value any) {
	for _, field := range fileFields(value) {
		if *field != nil {
			(*field).Close()
		}
	}
}

// crash is a panic in a confined call, which costs that call alone.
type crash struct{ Trace string }

func (c *crash) Error() string { return c.Trace }

// failure is as much of an error as a worker has any say in.
type failure struct {
	Type    eip.ErrorType `eip:"type"`
	Retry   eip.RetryHint
	Stage   eip.DispatchStage
	Message string `eip:"message,max=4096"`
	Field   string `eip:"field,max=4096"`
	Detail  string `eip:"detail,max=4096"`

	EmittedItems, DroppedItems *uint64
}

func failureOf(err *eip.Error) *failure {
	cut := func(text string) string { return text[:min(len(text), 4096)] }
	data := &err.Data
	return &failure{
		Type: data.Type, Retry: data.Retry, Stage: data.Stage, Message: cut(err.Message), Field: cut(data.Field), Detail: cut(data.Detail),
		EmittedItems: data.EmittedItems, DroppedItems: data.DroppedItems,
	}
}

func (f *failure) wireError() *eip.Error {
	err := eip.Errorf(f.Type, "%s", f.Message).At(f.Field, f.Detail)
	if f.Retry != "" {
		err.Data.Retry = f.Retry
	}
	err.Data.Stage, err.Data.EmittedItems, err.Data.DroppedItems = f.Stage, f.EmittedItems, f.DroppedItems
	return err
}
