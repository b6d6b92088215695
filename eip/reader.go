package eip

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const maxDepth = 128

var (
	errTrailingText = errors.New("text follows the JSON value")
	errTooDeep      = errors.New("the JSON nests too deeply")
	errRepeatedKey  = errors.New("a key is repeated")
)

// syntaxError is the offset of invalid JSON. It replaces jsontext's error, which quotes input that may be a secret.
type syntaxError int64

func (e syntaxError) Error() string { return "not valid JSON at byte " + strconv.Itoa(int(e)) }

// reader walks one JSON text. The slices that it returns may refer to that text.
type reader struct {
	*jsontext.Decoder
	text []byte
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// readJSON calls read on text, which must hold one value and nothing more.
func readJSON(text []byte, allowRepeatedKeys bool, read func(reader) error) error {
	r := reader{decoders.Get().(*jsontext.Decoder), text}
	defer decoders.Put(r.Decoder)
	// jsontext reads a bytes.Buffer in place, with no copy.
	r.Reset(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(allowRepeatedKeys))
	err := read(r)
	switch syntax, invalid := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return errRepeatedKey
	case invalid:
		return syntaxError(syntax.ByteOffset)
	case errors.Is(err, io.EOF):
		return syntaxError(len(text))
	case err == nil && len(bytes.TrimLeft(text[r.InputOffset():], " \t\r\n")) > 0:
		return errTrailingText
	}
	return err
}

// value is ReadValue with the protocol's limit on nesting, which is lower than jsontext's.
func (r reader) value() (jsontext.Value, error) {
	if kind := r.PeekKind(); kind != '{' && kind != '[' || r.isShallow() {
		return r.ReadValue()
	}
	outside := r.StackDepth()
	_, err := r.ReadToken()
	start := r.InputOffset() - 1
	for err == nil && r.StackDepth() > outside {
		if r.StackDepth() > maxDepth {
			return nil, errTooDeep
		}
		_, err = r.ReadToken()
	}
	return r.text[start:r.InputOffset()], err
}

// isShallow reports whether the text has too few brackets to pass that limit. ReadValue is then quicker than counting.
func (r reader) isShallow() bool {
	const maxCounted = 4 << 10
	return len(r.text) < maxCounted && bytes.Count(r.text, []byte("{"))+bytes.Count(r.text, []byte("[")) <= maxDepth
}

func (r reader) skip() error {
	_, err := r.value()
	return err
}

// eachElement calls read for each element of the list or object that comes next.
func (r reader) eachElement(closing jsontext.Kind, read func() error) error {
	_, err := r.ReadToken()
	for err == nil && r.PeekKind() != closing {
		err = read()
	}
	if err == nil {
		_, err = r.ReadToken()
	}
	return err
}

// eachMember calls read for each member of the object that comes next. read must consume the member's value.
func (r reader) eachMember(read func(name []byte) error) error {
	return r.eachElement('}', func() error {
		name, err := r.ReadValue()
		if err != nil {
			return err
		}
		return read(unquote(name))
	})
}

// unquote returns the text of a valid string, and nil for any other value. It copies only if there are escapes.
func unquote(value jsontext.Value) []byte {
	if value.Kind() != '"' {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return text
}
