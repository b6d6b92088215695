package audit

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/modules/audit/trail"
)

// scripted is a connection whose peer has said all that it will.
type scripted struct {
	net.Conn
	said  io.Reader
	heard *bytes.Buffer
}

func (s scripted) Read(p []byte) (int, error)  { return s.said.Read(p) }
func (s scripted) Write(p []byte) (int, error) { return s.heard.Write(p) }
func (scripted) SetDeadline(time.Time) error   { return nil }
func (scripted) Close() error                  { return nil }

// FuzzControlSocket checks that only a question which names a session ends it, and that any folder's name can be told.
func FuzzControlSocket(f *testing.F) {
	for _, question := range []string{`{}`, `{"kill":"s-1"}`, `{"kill":"s-\u0031"} x`, `{"kill":"s-1","kill":""}`, `{"kill":"s-1"`, `{"KILL":"s-1"}`, `null`} {
		f.Add(question, "/a\xff\"")
	}
	f.Fuzz(func(t *testing.T, question, dir string) {
		ended := false
		s := &session{closed: make(chan struct{}), opening: &trail.Record{Session: "s-1", Dir: dir}, end: func(string) { ended = true }}
		close(s.closed)
		conn := scripted{said: strings.NewReader(question), heard: new(bytes.Buffer)}
		(&auditor{sessions: map[eip.ID]*session{"s-1": s}}).answer(conn)
		if conn.heard.Len() == 0 {
			assert.Assert(t, !ended)
			return
		}
		var asked map[string]json.RawMessage
		var named string
		assert.NilError(t, json.NewDecoder(strings.NewReader(question)).Decode(&asked))
		_ = json.Unmarshal(asked["kill"], &named)
		assert.Equal(t, ended, named == "s-1")
		var answer Daemon
		assert.NilError(t, json.Unmarshal(conn.heard.Bytes(), &answer))
		assert.Equal(t, answer.Sessions[0].Dir, string([]rune(dir)))
	})
}
