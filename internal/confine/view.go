package confine

import (
	"bytes"

	"a13n-envd/platform"
)

// packedView is a [platform.View] on its way to a worker. Its files, such as trust stores, may be large.
type packedView struct {
	WorkingDirectory string
	Files            []packedFile
	Content          Content `eip:"-"`
}

type packedFile struct {
	Path       string
	Start, End int
}

// add packs a file. The same content under several paths in a row is packed once.
func (v *packedView) add(path string, content []byte) {
	if !bytes.HasSuffix(v.Content, content) {
		v.Content = append(v.Content, content...)
	}
	v.Files = append(v.Files, packedFile{path, len(v.Content) - len(content), len(v.Content)})
}

func (v *packedView) unpack() *platform.View {
	view := &platform.View{WorkingDirectory: v.WorkingDirectory, Files: map[string][]byte{}}
	for _, file := range v.Files {
		view.Files[file.Path] = v.Content[file.Start:file.End]
	}
	return view
}
