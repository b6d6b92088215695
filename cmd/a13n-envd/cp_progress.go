package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"a13n-envd/eip"
	"a13n-envd/internal/treecopy"
)

const (
	progressInterval = 100 * time.Millisecond
	progressWidth    = 24
)

// progress is a copier that names what fails, and on a terminal shows how far it is.
type progress struct {
	treecopy.Copier
	began   time.Time
	stopped chan struct{}
	// planned counts the entries that a dry run would write.
	planned int

	mu     sync.Mutex
	out    io.Writer
	shown  int // the length of the bar on the screen
	failed int
}

func newProgress(stdout io.Writer, stderr *os.File, dryRun bool) *progress {
	p := &progress{out: stderr, began: time.Now(), stopped: make(chan struct{})}
	p.Failed = p.sayFailed
	if dryRun {
		p.DryRun = func(path string, kind eip.FileKind) {
			if kind == eip.KindDirectory {
				path += "/"
			}
			p.planned++
			fmt.Fprintln(stdout, quoteIfOdd(path))
		}
	} else if term.IsTerminal(int(stderr.Fd())) {
		go p.animate()
	}
	return p
}

// quoteIfOdd keeps a name on one line, and keeps a terminal from obeying it.
func quoteIfOdd(path string) string {
	if strings.HasPrefix(path, `"`) || printable(path) != path {
		return strconv.Quote(path)
	}
	return path
}

func (p *progress) sayFailed(path string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed++
	p.draw("")
	fmt.Fprintf(p.out, "a13n-envd: could not copy %q: %s\n", path, printable(err.Error()))
}

// draw replaces the bar. It uses no escape codes, which not every console understands.
func (p *progress) draw(bar string) {
	if p.shown > 0 || bar != "" {
		fmt.Fprintf(p.out, "\r%-*s\r", p.shown, bar)
	}
	p.shown = len(bar)
}

func (p *progress) animate() {
	for range time.Tick(progressInterval) {
		p.mu.Lock()
		select {
		case <-p.stopped:
			p.mu.Unlock()
			return
		default:
		}
		// A file costs about as much as this many of its bytes, so that small ones move the bar too.
		const fileCost = 64 << 10
		done, total := p.Bytes.Load()+p.Files.Load()*fileCost, p.TotalBytes.Load()+p.TotalFiles.Load()*fileCost
		filled := min(done*progressWidth/max(total, 1), progressWidth)
		p.draw(fmt.Sprintf("[%-*s] %d/%d files, %s of %s", progressWidth, strings.Repeat("=", int(filled)),
			p.Files.Load(), p.TotalFiles.Load(), byteCount(p.Bytes.Load()), byteCount(p.TotalBytes.Load())))
		p.mu.Unlock()
	}
}

// finish sums up, and returns the copy's outcome.
func (p *progress) finish(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.stopped)
	p.draw("")
	upToDate := ""
	if count := p.UpToDate.Load(); count > 0 {
		upToDate = fmt.Sprintf("; %d up to date", count)
	}
	switch {
	case err == nil && p.DryRun != nil:
		fmt.Fprintf(p.out, "a13n-envd: entries to write: %d (%s)%s\n", p.planned, byteCount(p.TotalBytes.Load()), upToDate)
	case err == nil || p.Files.Load() > 0:
		fmt.Fprintf(p.out, "a13n-envd: copied %d of %d files (%s) in %s%s\n",
			p.Files.Load(), p.TotalFiles.Load(), byteCount(p.Bytes.Load()), time.Since(p.began).Round(time.Millisecond), upToDate)
	}
	if err == nil && p.failed > 0 {
		return fmt.Errorf("not everything was copied: %d failed", p.failed)
	}
	return err
}
