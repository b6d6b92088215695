package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"

	"a13n-envd/eip"
	"a13n-envd/internal/confine"
	"a13n-envd/modules/files/match"
	"a13n-envd/modules/files/page"
	"a13n-envd/modules/files/search"
	"a13n-envd/modules/files/timeslice"
	"a13n-envd/modules/files/walk"
	"a13n-envd/platform"
)

func (s *session) search(ctx context.Context, p *eip.FileSearchParams) (eip.FileSearchResult, error) {
	return callInSlices(ctx, s, searchFiles, p)
}

var searchFiles = confine.NewFunc("files.search", func(ctx context.Context, in *confine.Local, r *paged[eip.FileSearchParams]) (result eip.FileSearchResult, err error) {
	ctx = timeslice.WithPipes(ctx, r.SliceRequests, r.SliceGrants)
	p := &r.Params
	matcher, err := compileQuery(p)
	if err != nil {
		return result, err
	}
	included, err := compileGlob("include_pattern", p.IncludePattern, p.Root)
	if err != nil {
		return result, err
	}
	root, err := newEntry(in.OS, "root", p.Root)
	if err != nil {
		return result, err
	}
	source, err := root.filesToSearch(ctx, in.OS, walk.Options{
		Recursive: true, Hidden: p.IncludeHidden, GitIgnore: p.RespectGitIgnore, Pattern: included, Kinds: fs.FileMode.IsRegular,
		// Walking is about a quarter of the work.
		Helpers: min(runtime.GOMAXPROCS(0)/4, maxWalkHelpers),
	})
	if err != nil {
		return result, root.wireError(in.OS, err)
	}
	defer source.Close()
	if _, named := source.(*fileSource); named {
		// Like the rules for names, the limit only chooses among a folder's files.
		p.MaxFileBytes = math.MaxInt64
	}

	results := page.New[eip.FileSearchMatch](p.Offset, p.MaxResults, r.Limits.Bytes, r.Limits.Room)
	omitted, err := search.Run(ctx, matcher, p, source, results)
	hasMore := errors.Is(err, page.ErrFull)
	switch {
	case err == nil || hasMore:
		return eip.FileSearchResult{Page: eip.Page{Offset: p.Offset, HasMore: hasMore, Omitted: omitted}, Matches: results.Items}, nil
	case errors.Is(err, search.ErrBinary):
		return result, eip.Errorf(eip.Unsupported, "%s holds a NUL, so it is binary and was not searched; use a reader or a command for it", &root)
	}
	return result, root.wireError(in.OS, err)
})

func compileQuery(p *eip.FileSearchParams) (*match.Matcher, error) {
	matcher, err := match.Compile(p.Query, match.Options{Regex: p.Mode == eip.SearchRegex, IgnoreCase: !p.CaseSensitive})
	detail := "invalid_regex"
	switch {
	case err == nil && matcher.NeedsLineBreak():
		err, detail = errors.New("the pattern holds a line break, but each line is searched alone; search for one of its lines"), eip.DetailInvalidValue
	case err == nil:
		return matcher, nil
	case errors.Is(err, match.ErrEmpty):
		detail = "empty_pattern"
	case errors.Is(err, match.ErrTooLarge):
		detail = "pattern_too_large"
	}
	return nil, eip.Errorf(eip.InvalidParams, "%v", err).At("query", detail)
}

type searchSource interface {
	search.Source
	io.Closer
}

func (e *entry) filesToSearch(ctx context.Context, system platform.OS, options walk.Options) (searchSource, error) {
	switch info, err := os.Stat(e.Native); {
	case err != nil:
		return nil, err
	case info.IsDir():
		below, err := walk.Start(ctx, system, e.Native, options)
		return &folderSource{below, e.Path}, err
	case info.Mode().IsRegular():
		return &fileSource{platform.PlainTree{System: system, Root: e.Native}, e.Path, options.Pattern.Match(path.Base(string(e.Path)))}, nil
	default:
		return nil, eip.Invalid(e.Field, "not_searchable", "must be a directory or a regular file, and %s is %s", e, kindInWords(info.Mode()))
	}
}

// folderSource is the files below a root.
type folderSource struct {
	*walk.Walker
	root eip.Path
}

func (s *folderSource) Next(ctx context.Context) (string, error) {
	found, err := s.Walker.Next(ctx)
	return found.Path, err
}

func (s *folderSource) ResultPath(path string) eip.Path { return s.root.Join(path) }
func (*folderSource) Skips(err error) bool              { return walk.Unreadable(err) }

// fileSource is a root that is itself a file.
type fileSource struct {
	platform.PlainTree
	root    eip.Path
	pending bool
}

func (s *fileSource) Next(context.Context) (string, error) {
	if !s.pending {
		return "", io.EOF
	}
	s.pending = false
	return "", nil
}

func (s *fileSource) ResultPath(string) eip.Path { return s.root }
func (*fileSource) Skips(error) bool             { return false }
func (*fileSource) Omitted() uint64              { return 0 }
