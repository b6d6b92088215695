package proxy

import (
	"bytes"
	"net"
	"slices"
	"strings"
	"sync"
)

// maxRecordedBytes bounds a head that is recorded.
const maxRecordedBytes = 1 << 20

// rawHead is what package http forgets of an HTTP/1 head: the case and the order of its names.
type rawHead struct {
	startLine string
	names     []string
}

func (s *rawHead) has(name string) bool {
	return slices.ContainsFunc(s.names, func(own string) bool { return strings.EqualFold(own, name) })
}

// headConn is an HTTP/1 connection that can record a head as it is read, and give the case and order of
// one to a head that it writes.
type headConn struct {
	net.Conn

	reading sync.Mutex
	// recording is nil between heads. line is the part of a line that has come so far.
	recording *rawHead
	line      []byte
	recorded  int

	writing sync.Mutex
	// edit is nil between heads. unsent is the part of a head that has been written so far.
	edit   func(lines []string) []string
	unsent []byte
}

// record returns a rawHead that is filled in as the next head is read. Interim replies are passed over.
func (c *headConn) record() *rawHead {
	c.reading.Lock()
	defer c.reading.Unlock()
	c.recording, c.line, c.recorded = new(rawHead), nil, 0
	return c.recording
}

func (c *headConn) stopRecording() {
	c.reading.Lock()
	defer c.reading.Unlock()
	c.recording = nil
}

func (c *headConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.reading.Lock()
	defer c.reading.Unlock()
	for rest := p[:n]; len(rest) > 0 && c.recording != nil; {
		part, after, ended := bytes.Cut(rest, []byte("\n"))
		c.line, c.recorded, rest = append(c.line, part...), c.recorded+len(part)+1, after
		if c.recorded > maxRecordedBytes {
			c.recording = nil
		} else if ended {
			c.recordLine(strings.TrimSuffix(string(c.line), "\r"))
			c.line = c.line[:0]
		}
	}
	return n, err
}

func (c *headConn) recordLine(line string) {
	switch head := c.recording; {
	case head.startLine == "":
		head.startLine = line
	case line != "":
		name, _, _ := strings.Cut(line, ":")
		head.names = append(head.names, name)
	case isInterim(head.startLine):
		*head = rawHead{}
	default:
		c.recording = nil
	}
}

func isInterim(startLine string) bool {
	version, status, _ := strings.Cut(startLine, " ")
	return strings.HasPrefix(version, "HTTP/") && strings.HasPrefix(status, "1") && !strings.HasPrefix(status, "101")
}

// rewriteHead gives the next head that is written these names, and passes its first line through startLine.
func (c *headConn) rewriteHead(names []string, startLine func(string) string) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.edit = func(lines []string) []string {
		return append([]string{startLine(lines[0])}, arrange(lines[1:], names)...)
	}
}

// arrange puts header lines in the order of the names, and in their case. Other lines follow.
func arrange(lines, names []string) (arranged []string) {
	unused := map[string][]int{}
	for i, line := range lines {
		name, _, _ := strings.Cut(line, ":")
		unused[strings.ToLower(name)] = append(unused[strings.ToLower(name)], i)
	}
	for _, name := range names {
		key := strings.ToLower(name)
		// Only ASCII folds to a name of the same length.
		if places := unused[key]; len(places) > 0 && len(key) == len(name) {
			arranged = append(arranged, name+lines[places[0]][len(name):])
			unused[key], lines[places[0]] = places[1:], ""
		}
	}
	return append(arranged, slices.DeleteFunc(lines, func(line string) bool { return line == "" })...)
}

func (c *headConn) Write(p []byte) (int, error) {
	if _, err := c.Conn.Write(c.edited(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// edited returns what is to be sent for p. It keeps back a head until that is complete.
func (c *headConn) edited(p []byte) (out []byte) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.edit == nil {
		return p
	}
	c.unsent = append(c.unsent, p...)
	for c.edit != nil {
		head, rest, complete := bytes.Cut(c.unsent, []byte("\r\n\r\n"))
		if !complete {
			return out
		}
		lines := strings.Split(string(head), "\r\n")
		if !isInterim(lines[0]) {
			lines, c.edit = c.edit(lines), nil
		}
		out, c.unsent = append(out, strings.Join(lines, "\r\n")+"\r\n\r\n"...), rest
	}
	out, c.unsent = append(out, c.unsent...), nil
	return out
}

// CloseWrite lets package http end its side first, as it does with a bare connection.
func (c *headConn) CloseWrite() error {
	return c.Conn.(interface{ CloseWrite() error }).CloseWrite()
}
