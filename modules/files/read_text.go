package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strconv"

	"a13n-envd/eip"
	"a13n-envd/internal/buffers"
	"a13n-envd/internal/confine"
	"a13n-envd/modules/files/text"
)

// textBufferSize holds a usual page in one read, and stays in the CPU's cache on the way to a late one.
const textBufferSize = 64 << 10

func (s *session) readText(ctx context.Context, p *eip.FileReadTextParams) (eip.FileReadTextResult, error) {
	return readPage.Call(ctx, s.Executor, &paged[eip.FileReadTextParams]{Params: *p, Limits: s.pageLimits()})
}

var readPage = confine.NewFunc("files.read_text", func(ctx context.Context, in *confine.Local, r *paged[eip.FileReadTextParams]) (eip.FileReadTextResult, error) {
	p := &r.Params
	e, err := newEntry(in.OS, "path", p.Path)
	if err != nil {
		return eip.FileReadTextResult{}, err
	}
	file, info, err := e.openRegular(in.OS, os.O_RDONLY, true)
	if err != nil {
		return eip.FileReadTextResult{}, err
	}
	defer file.Close()
	buffer := buffers.Get(textBufferSize)
	defer buffers.Put(buffer)

	offset, skipped := text.SkipSections(ctx, file, info.Size(), p.LineOffset)
	if offset > 0 {
		if _, err := file.Seek(offset, io.SeekStart); err != nil {
			return eip.FileReadTextResult{}, e.wireError(in.OS, err)
		}
	}
	page := textPage{lines: text.NewReader(interruptible{ctx, file}, buffer), limits: r.Limits, text: buffers.Get(textBufferSize)[:0]}
	page.limits.Room -= text.JSONSize([]byte(p.Path))
	page.result = eip.FileReadTextResult{Info: describe(p.Path, info), LineOffset: p.LineOffset}
	if err = page.lines.SkipLines(p.LineOffset - skipped); err == nil {
		err = page.fill(p.LineLimit, p.MaxLineLength)
	}
	page.result.Text = string(page.text)
	buffers.Put(page.text)
	return page.result, e.wireError(in.OS, err)
})

var errPageFull = errors.New("the page is full")

// textPage gathers lines until the page or its JSON would be too large.
type textPage struct {
	lines  *text.Reader
	limits pageLimits
	result eip.FileReadTextResult
	text   []byte
	// escaped is the size in JSON of the first measured bytes of text.
	measured, escaped int
}

func (p *textPage) fill(lineLimit, maxLineLength uint64) error {
	for {
		ready, err := p.lines.Peek()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if run, lines := text.ShortLines(ready[:min(len(ready), p.sureRoom())], lineLimit-p.result.LinesRead, maxLineLength); lines > 0 {
			p.text, p.result.LinesRead = append(buffers.Grow(p.text, len(run)), run...), p.result.LinesRead+lines
			if err := p.lines.Take(len(run)); err != nil {
				return err
			}
			continue
		}
		before := len(p.text)
		if p.result.LinesRead < lineLimit {
			if err = p.addLine(maxLineLength); err == nil {
				p.result.LinesRead++
				continue
			}
		}
		if err != nil && !errors.Is(err, errPageFull) {
			return err
		}
		if p.result.LinesRead == 0 {
			return eip.Errorf(eip.OutputLimitExceeded, "line %d does not fit a page of %d bytes; ask for a smaller max_line_length", p.result.LineOffset+1, p.limits.Bytes)
		}
		p.text, p.result.HasMore = p.text[:before], true
		return nil
	}
}

// addLine takes a line piece by piece, so that what is cut off takes no memory.
func (p *textPage) addLine(characters uint64) error {
	cut := false
	for ended := false; !ended; {
		ready, err := p.lines.Peek()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		var piece []byte
		piece, _, ended = bytes.Cut(ready, []byte("\n"))
		kept, taken := piece, len(piece)
		if !ended || uint64(len(piece)) > characters {
			var used uint64
			kept, used = text.Cut(piece, characters)
			characters, cut = characters-used, cut || len(kept) < len(piece)
		}
		p.text = append(buffers.Grow(p.text, len(kept)+1), kept...)
		if ended {
			p.text, taken = append(p.text, '\n'), taken+1
		}
		if !p.fits() {
			return errPageFull
		}
		if err := p.lines.Take(taken); err != nil {
			return err
		}
	}
	if cut {
		number := p.result.LineOffset + p.result.LinesRead + 1
		if p.limits.Room -= len(strconv.FormatUint(number, 10)) + len(","); !p.fits() {
			return errPageFull
		}
		p.result.TruncatedLines = append(p.result.TruncatedLines, number)
	}
	return nil
}

// sureRoom is how many more bytes fit, whatever they are.
func (p *textPage) sureRoom() int {
	return max(0, min(p.limits.Bytes, p.measured+(p.limits.Room-p.escaped)/text.MaxEscapeGrowth)-len(p.text))
}

// fits counts escapes only once they could matter.
func (p *textPage) fits() bool {
	if p.sureRoom() == 0 {
		p.escaped, p.measured = p.escaped+text.JSONSize(p.text[p.measured:]), len(p.text)
	}
	return len(p.text) <= p.limits.Bytes && p.escaped <= p.limits.Room
}
