package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// skipReasons are the values of skip=, by which a block says why it is not run here.
var skipReasons = []string{
	"checkout",        // It builds, tests or times this project, as .ci/run and make do.
	"docker",          // It needs Docker.
	"fragment",        // It is part of a message or a program.
	"interop",         // It needs the official Python client, so test/interop runs it.
	"other-program",   // It configures another program.
	"service-manager", // It needs systemd, launchd or Task Scheduler.
}

type page struct {
	path   string
	prose  []string
	blocks []block
}

// block is a fenced block of code. The words after its language say how it is tested.
type block struct {
	where, language, text string

	skip   string
	file   string // It is saved under this name.
	serves bool   // Its last command keeps running.
	fails  bool   // Its last command ends with an error.
}

func manualPages(t *testing.T) (pages []page) {
	for _, pattern := range []string{"../../*.md", "../../docs/*.md"} {
		paths, err := filepath.Glob(pattern)
		assert.Assert(t, err == nil && len(paths) > 0)
		for _, path := range paths {
			pages = append(pages, readPage(t, path))
		}
	}
	return pages
}

func readPage(t *testing.T, path string) page {
	content, err := os.ReadFile(path)
	assert.NilError(t, err)
	p := page{path: path}
	var open *block
	for i, line := range strings.Split(strings.ReplaceAll(string(content), "\r\n", "\n"), "\n") {
		info, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && open == nil:
			open = newBlock(t, fmt.Sprintf("%s:%d", path, i+1), info)
		case isFence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += line + "\n"
		default:
			p.prose = append(p.prose, line)
		}
	}
	assert.Assert(t, open == nil, "%s has a block that never ends", path)
	return p
}

func newBlock(t *testing.T, where, info string) *block {
	language, marks, _ := strings.Cut(info, " ")
	b := &block{where: where, language: language}
	for mark := range strings.FieldsSeq(marks) {
		switch name, value, _ := strings.Cut(mark, "="); name {
		case "skip":
			b.skip = value
		case "file":
			b.file = value
		case "serves":
			b.serves = true
		case "fails":
			b.fails = true
		default:
			t.Errorf("%s: unknown mark %q", where, mark)
		}
	}
	return b
}

func TestEveryBlockIsRunOrSaysWhyNot(t *testing.T) {
	otherBlock := regexp.MustCompile(`\n\n(    |\t)|\n *~~~`)
	for _, p := range manualPages(t) {
		assert.Check(t, !otherBlock.MatchString(strings.Join(p.prose, "\n")), "%s has code that is not between backticks", p.path)
		for _, b := range p.blocks {
			if b.skip != "" {
				assert.Check(t, slices.Contains(skipReasons, b.skip), "%s: the reason must be one of %v", b.where, skipReasons)
			} else if b.file == "" {
				assert.Check(t, slices.Contains([]string{"sh", "console", "json"}, b.language), "%s cannot be run; give it file= or skip=", b.where)
			}
		}
	}
}

// anchors names a page's headings as GitHub does.
func (p page) anchors() (names []string) {
	dropped := regexp.MustCompile(`^#+ |[^\w -]`)
	for _, line := range p.prose {
		if strings.HasPrefix(line, "#") {
			names = append(names, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(line), ""), " ", "-"))
		}
	}
	return names
}

func TestLinksLeadSomewhereAndTheReadmeHasEveryPage(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	pages, inReadme := manualPages(t), map[string]bool{"README.md": true}
	for _, p := range pages {
		for _, match := range link.FindAllStringSubmatch(strings.Join(p.prose, "\n"), -1) {
			target, anchor := p.path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(p.path), match[1])
			}
			_, err := os.Stat(target)
			assert.Check(t, err, p.path)
			if err == nil && anchor != "" {
				assert.Check(t, slices.Contains(readPage(t, target).anchors(), anchor), "%s: %s has no heading %q", p.path, target, anchor)
			}
			if filepath.Base(p.path) == "README.md" {
				inReadme[filepath.Base(target)] = true
			}
		}
	}
	for _, p := range pages {
		assert.Check(t, inReadme[filepath.Base(p.path)], "the README does not link to %s", p.path)
	}
}
