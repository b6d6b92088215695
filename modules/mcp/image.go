package mcp

import (
	"bytes"
	"context"
	"fmt"
	"image"
	_ "image/gif" // These four are the formats that models take.
	_ "image/jpeg"
	_ "image/png"
	"io"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	_ "golang.org/x/image/webp"

	"a13n-envd/eip"
)

const (
	// maxImageBytes is the 5 MB that models take, once it is in base64.
	maxImageBytes = 3_750_000
	maxImageSide  = 8000
)

// readImage is for a file that is not text. It goes by the content, since a model's API refuses a mislabelled image.
func (s *server) readImage(ctx context.Context, path eip.Path) (sdk.Content, error) {
	file, err := s.Session.OpenFile(ctx, eip.OpenReaderParams{Path: path})
	if err != nil {
		return nil, s.readFailure(err, path)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxImageBytes+1))
	if err != nil {
		return nil, err
	}
	kind := http.DetectContentType(content)
	switch {
	case strings.HasPrefix(kind, "text/plain; charset=utf-16"):
		return nil, fmt.Errorf("%s is UTF-16, and read_file takes UTF-8; convert it with a command such as iconv -f UTF-16", s.shown(path))
	case strings.HasPrefix(kind, "text/"):
		return nil, fmt.Errorf("%s has bytes that are not UTF-8 text; grep can search it, and a command such as iconv -f LATIN1 can show it", s.shown(path))
	case !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind):
		return nil, fmt.Errorf("%s is binary (%s), and no image that can be shown; look at it with a command", s.shown(path), kind)
	}
	if err := s.checkImage(content); err != nil {
		return nil, fmt.Errorf("%s %w", s.shown(path), err)
	}
	return &sdk.ImageContent{Data: content, MIMEType: kind}, nil
}

// checkImage refuses what a model's API would. Clients send every result again with each turn, so one
// such image would end the conversation.
func (s *server) checkImage(content []byte) error {
	const shrink = "which models refuse; make a smaller copy with a command"
	if len(content) > maxImageBytes {
		return fmt.Errorf("is an image of over %d bytes, %s", maxImageBytes, shrink)
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(content))
	if err == nil && max(size.Width, size.Height) > maxImageSide {
		return fmt.Errorf("is %d by %d pixels, and so over %d on a side, %s", size.Width, size.Height, maxImageSide, shrink)
	}
	if err == nil {
		s.decoding.Lock()
		defer s.decoding.Unlock()
		_, _, err = image.Decode(bytes.NewReader(content))
	}
	if err != nil {
		return fmt.Errorf("is an image that cannot be decoded (%w); it may be damaged, animated or of a rare kind, so try converting it to PNG with a command", err)
	}
	return nil
}
