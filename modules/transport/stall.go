package transport

import (
	"io"
	"time"
)

// stallTimeout is how long a peer may move no bytes when it is its turn. It leaves 10 s to answer a ping.
const stallTimeout = pingInterval + 10*time.Second

// stallingReader gives each read stallTimeout, so that a slow peer is waited for and a dead one is not.
type stallingReader struct {
	io.Reader
	setDeadline func(time.Time) error
}

func (r stallingReader) Read(p []byte) (int, error) {
	if err := r.setDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
