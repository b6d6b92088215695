package mcp

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"a13n-envd/eip"
	"a13n-envd/eip/client"
)

// nearby is how far a cut may move to fall between lines.
const nearby = 300

// stream is a command's stdout or stderr, as it was at one moment.
type stream struct {
	eip.OutputInfo
	name    string
	command *command
	// end follows the last byte that can be read, and ends has that of both streams.
	end  uint64
	ends [2]uint64
}

func (s *server) streams(ctx context.Context, c *command, info *eip.ProcessInfo) ([]stream, error) {
	stdout, stderr := info.Output.Stdout, info.Output.Stderr
	ends := [2]uint64{stdout.RetainedBytes, stderr.RetainedBytes}
	extensions, err := s.Device.Extensions(ctx)
	if slices.Contains(extensions, eip.ExtProcessStart.Name) {
		// Such a daemon keeps the tail as well as the head.
		ends = [2]uint64{stdout.ProducedBytes, stderr.ProducedBytes}
	}
	return []stream{{stdout, "stdout", c, ends[0], ends}, {stderr, "stderr", c, ends[1], ends}}, err
}

// after counts the bytes from an offset on.
func (st *stream) after(offset uint64) uint64 { return st.end - min(offset, st.end) }

// excerpt is text from a stream, up to the offset next.
type excerpt struct {
	text string
	next uint64
	// cut is set if its middle was left out.
	cut bool
}

// excerpt shows the stream from an offset on: all of it if it fits the room, and otherwise its head and tail.
func (st *stream) excerpt(ctx context.Context, from, room uint64) (excerpt, error) {
	fits, headSize := st.after(from) <= room, room
	if !fits {
		// The end of a log says more than its start.
		headSize = room / 3
	}
	head, err := st.piece(ctx, from, headSize)
	switch {
	case err != nil:
		return excerpt{}, err
	case head.Offset > from:
		head = eip.OutputPage{Offset: from}
	case fits:
		return excerpt{text: st.text(head.Data), next: head.Next()}, nil
	}
	tail, err := st.piece(ctx, st.end-min(st.after(from), room*2/3), room)
	if err != nil {
		return excerpt{}, err
	}
	skipped := firstBreak(tail.Data)
	note := fmt.Sprintf("[%d bytes are left out here. To read them: %s]\n", tail.Offset+uint64(skipped)-head.Next(), st.callToRead(head.Next()))
	return excerpt{endLine(st.text(head.Data)) + note + st.text(tail.Data[skipped:]), tail.Next(), true}, nil
}

func (st *stream) callToRead(offset uint64) string {
	return fmt.Sprintf("write_stdin with handle %s and from %s:%d", st.command.handle, st.name, offset)
}

// piece is read, ending between lines or at least characters if more may follow.
func (st *stream) piece(ctx context.Context, from, size uint64) (eip.OutputPage, error) {
	page, err := st.read(ctx, from, min(size, st.after(from)))
	more := st.after(page.Next()) > 0
	switch lastLine := bytes.LastIndexByte(page.Data, '\n') + 1; {
	case more && lastLine > 0 && len(page.Data)-lastLine < nearby:
		page.Data = page.Data[:lastLine]
	case more || !st.ProducerComplete:
		page.Data = wholeCharacters(page.Data)
	}
	return page, err
}

func wholeCharacters(data []byte) []byte {
	for i := len(data) - 1; i >= 0 && i > len(data)-utf8.UTFMax; i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return data[:i]
		}
	}
	return data
}

// firstBreak returns where the first line starts if that is near, and otherwise the first character.
func firstBreak(data []byte) int {
	if i := bytes.IndexByte(data, '\n'); i >= 0 && i < nearby {
		return i + 1
	}
	return max(slices.IndexFunc(data, utf8.RuneStart), 0)
}

// read returns at most size bytes in a row, from an offset or from the first after it that the device has kept.
func (st *stream) read(ctx context.Context, from, size uint64) (eip.OutputPage, error) {
	run := eip.OutputPage{Offset: from}
	if from+size <= uint64(len(st.Preview)) {
		run.Data = st.Preview[from : from+size]
	}
	for uint64(len(run.Data)) < size {
		page, err := st.ask(ctx, run.Next())
		if err != nil {
			return run, err
		}
		if len(run.Data) == 0 {
			run.Offset = page.Offset
		}
		if len(page.Data) == 0 || page.Offset != run.Next() {
			break
		}
		run.Data = append(run.Data, page.Data[:min(uint64(len(page.Data)), size-uint64(len(run.Data)))]...)
	}
	return run, nil
}

// ask gets one page. A request covers both streams, so it asks for the other from its end.
func (st *stream) ask(ctx context.Context, offset uint64) (eip.OutputPage, error) {
	if st.name == "stdout" {
		result, err := st.command.Read(ctx, offset, st.ends[1], 0)
		return result.Stdout, err
	}
	result, err := st.command.Read(ctx, st.ends[0], offset, 0)
	return result.Stderr, err
}

// terminalCodes matches the sequences that colour text, move the cursor or set a title, and the CR of a line's end.
var terminalCodes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|[ -/]*[0-~])|(?m:\r+$)`)
})

func (st *stream) text(data []byte) string {
	if st.command.onTerminal {
		data = terminalCodes().ReplaceAll(data, nil)
	}
	// Each byte that is not UTF-8 gets a mark of its own.
	text := string(bytes.Runes(data))
	if len(text) <= len(data)+len(data)/50+10 {
		return text
	}
	// The usual mark takes three bytes, and so many of them would overfill the result.
	return strings.ReplaceAll(text, "\ufffd", "?")
}

// page reads output from a place that an excerpt named. It does not count as shown.
func (s *server) page(ctx context.Context, c *command, place string) (string, error) {
	state, err := client.Call(ctx, s.Session, eip.ProcessInspect, eip.ProcessParams{Handle: c.Handle()})
	if err != nil {
		return "", err
	}
	streams, err := s.streams(ctx, c, &state.Process)
	if err != nil {
		return "", err
	}
	name, digits, _ := strings.Cut(place, ":")
	from, err := strconv.ParseUint(digits, 10, 63)
	i := slices.IndexFunc(streams, func(st stream) bool { return st.name == name })
	if err != nil || i < 0 {
		return "", fmt.Errorf("from must be stdout or stderr, a colon and a byte offset, as in stdout:4000, not %q", eip.Abbreviate(place))
	}
	st := &streams[i]
	page, err := st.piece(ctx, from, resultBytes)
	if err == nil && len(page.Data) == 0 && st.after(from) >= utf8.UTFMax {
		// The kept head ends within a character.
		page, err = st.piece(ctx, from+utf8.UTFMax, resultBytes)
	}
	text := endLine(st.text(page.Data))
	if page.Offset > from {
		text = fmt.Sprintf("[%d bytes are gone, since only the start and the end of long output are kept. To keep all, send it to a file.]\n%s", page.Offset-from, text)
	}
	if rest := st.after(page.Next()); rest > 0 && len(page.Data) > 0 {
		return fmt.Sprintf("%s[%d bytes follow. To read on: %s]", text, rest, st.callToRead(page.Next())), err
	}
	return fmt.Sprintf("%s[That is all of %s so far.]", text, name), err
}
