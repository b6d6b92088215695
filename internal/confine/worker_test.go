//go:build unix

package confine

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"gotest.tools/v3/assert"

	"a13n-envd/eip"
	"a13n-envd/internal/wire"
	"a13n-envd/platform"
	"a13n-envd/platform/native"
	"a13n-envd/platform/posix"
)

const testLimit = 1 << 20

// pretendWorker is a link with no process behind it.
type pretendWorker struct{ platform.Link }

func (pretendWorker) End() (string, error) { return "exit status 0", nil }

// connect returns a worker, and the worker's end of its link.
func connect(t testing.TB) (*worker, platform.Link) {
	near, socket, err := posix.NewLinkPair()
	assert.NilError(t, err)
	far, err := posix.NewLink(socket)
	assert.NilError(t, err)
	p := newWorker(pretendWorker{near}, hclog.NewNullLogger(), testLimit)
	t.Cleanup(func() {
		assert.Check(t, p.Close(context.Background()))
		far.Close()
	})
	return p, far
}

func serving(t *testing.T, calls ...AnyFunc) *worker {
	p, far := connect(t)
	s := &server{link: far, local: &Local{OS: native.OS()}, calls: calls}
	go s.serve() //nolint:errcheck // it ends when the test closes the link
	return p
}

type parcel struct {
	Text          string
	Content       Content  `eip:"-"`
	First, Second *os.File `eip:"-"`
}

var echo = NewFunc("echo", func(_ context.Context, _ *Local, p *parcel) (parcel, error) {
	return parcel{Text: p.Text, Content: p.Content}, nil
})

// piped answers with a pipe that holds the text and then the content of its second file.
var piped = NewFunc("piped", func(_ context.Context, _ *Local, p *parcel) (parcel, error) {
	content, err := io.ReadAll(p.Second)
	if err != nil || p.First != nil {
		return parcel{}, eip.Errorf(eip.InternalError, "the wrong files came: %v", err)
	}
	read, write, err := os.Pipe()
	if err == nil {
		_, err = write.WriteString(p.Text + string(content))
	}
	return parcel{First: read, Second: write}, err
})

func TestContentCrossesAsItIs(t *testing.T) {
	sent := parcel{Text: "beside it", Content: bytes.Repeat([]byte("\x00\xff\"}"), 50_000)}
	got, err := echo.Call(t.Context(), serving(t, echo), &sent)
	assert.NilError(t, err)
	assert.DeepEqual(t, got, sent)
}

func TestConcurrentCallsKeepTheirOwnFiles(t *testing.T) {
	p := serving(t, echo, piped)
	var calls sync.WaitGroup
	for i := range 64 {
		calls.Go(func() {
			text := strings.Repeat(string(rune('0'+i)), 5000*i)
			echoed, err := echo.Call(t.Context(), p, &parcel{Text: text})
			assert.Check(t, err == nil && echoed.Text == text && echoed.First == nil && echoed.Second == nil, err)

			lent, write, _ := os.Pipe()
			defer lent.Close()
			_, _ = write.WriteString(text[:i])
			write.Close()
			result, err := piped.Call(t.Context(), p, &parcel{Text: ">", Second: lent})
			assert.Check(t, err)
			defer result.First.Close()
			assert.Check(t, result.First.SetReadDeadline(time.Now().Add(time.Minute)))
			// The pipe ends only if the worker has kept no copy.
			result.Second.Close()
			content, err := io.ReadAll(result.First)
			assert.Check(t, err == nil && string(content) == ">"+text[:i], err)
		})
	}
	calls.Wait()
}

func TestACancelledCallStillReportsItsOutcome(t *testing.T) {
	running := make(chan struct{}, 3)
	patient := NewFunc("patient", func(ctx context.Context, in *Local, p *parcel) (parcel, error) {
		running <- struct{}{}
		if <-ctx.Done(); p.Text == "finish" {
			return parcel{Text: "finished"}, nil
		}
		failure := wire.Error(in.OS, "", ctx.Err())
		failure.Data.EmittedItems = new(uint64(7))
		return parcel{}, failure
	})
	p := serving(t, patient)

	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-running; cancel() }()
	result, err := patient.Call(ctx, p, &parcel{Text: "finish"})
	assert.NilError(t, err)
	assert.Equal(t, result.Text, "finished")
	_, err = patient.Call(ctx, p, &parcel{})
	assert.ErrorIs(t, err, eip.Cancelled)

	ctx, cancel = context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, err = patient.Call(ctx, p, &parcel{})
	want := wire.Error(nil, "", context.DeadlineExceeded)
	want.Data.EmittedItems = new(uint64(7))
	assert.DeepEqual(t, err, want)
}

func TestMistakesOfTheDaemonsOwnSpareTheWorker(t *testing.T) {
	p := serving(t, echo)
	_, err := piped.Call(t.Context(), p, &parcel{})
	assert.ErrorContains(t, err, "piped is not among its module's Calls")
	closed, err := os.Open(os.DevNull)
	assert.NilError(t, err)
	closed.Close()
	_, err = echo.Call(t.Context(), p, &parcel{First: closed})
	assert.ErrorIs(t, err, eip.ProviderUnavailable)
	_, err = echo.Call(t.Context(), p, &parcel{})
	assert.NilError(t, err)
}

// answerWith has the worker's end send raw bytes once the first call has come.
func answerWith(far platform.Link, answer []byte, files ...*os.File) {
	go func() {
		if _, _, err := far.Receive(testLimit); err == nil {
			_ = far.Send(answer, files)
		}
	}()
}

func answerTo(number byte, kind kind, present byte, body string) []byte {
	return append([]byte{byte(kind), number, 0, 0, 0, 0, 0, 0, 0, present, 0, 0, 0, 0, 0}, body...)
}

func TestAWorkerThatMisbehavesIsEnded(t *testing.T) {
	folder, err := os.Open(t.TempDir())
	assert.NilError(t, err)
	defer folder.Close()
	file, err := os.Create(folder.Name() + "/file")
	assert.NilError(t, err)
	defer file.Close()
	for reason, sent := range map[string]struct {
		answer []byte
		files  []*os.File
	}{
		"malformed":                   {answer: []byte{byte(kindResult)}},
		"malformed message":           {answer: append(answerTo(1, kindResult, 0, "")[:headerSize-1], 0xff)},
		"a malformed message":         {answer: answerTo(1, kindResult, 1, "{}")},
		"an answer to no call":        {answer: answerTo(2, kindResult, 0, "{}")},
		"passes the limit":            {answer: answerTo(1, kindResult, 0, strings.Repeat(" ", testLimit))},
		"an invalid answer":           {answer: answerTo(1, kindResult, 0, `{"Text":1}`)},
		"type must be":                {answer: answerTo(1, kindFailure, 0, `{"type":"new","message":"","field":"","detail":""}`)},
		"more files than its call":    {answerTo(1, kindResult, 4, "{}"), []*os.File{file}},
		"neither a file nor a stream": {answerTo(1, kindResult, 1, "{}"), []*os.File{folder}},
		"more files than could be":    {answerTo(1, kindResult, 0, "{}"), []*os.File{file, file, file, file, file, file, file, file, file}},
	} {
		p, far := connect(t)
		answerWith(far, sent.answer, sent.files...)
		_, err := echo.Call(t.Context(), p, &parcel{})
		assert.ErrorIs(t, err, eip.UnknownOutcome)
		assert.ErrorContains(t, err, reason)
		<-p.Lost()
		_, err = echo.Call(t.Context(), p, &parcel{})
		assert.ErrorIs(t, err, eip.NotInitialized)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(answerTo(1, kindResult, 0, `{"Text":"a"}`))
	f.Add(answerTo(1, kindFailure, 0, `{"type":"denied","message":"no","field":"","detail":""}`))
	f.Fuzz(func(t *testing.T, answer []byte) {
		p, far := connect(t)
		answerWith(far, answer)
		if _, err := echo.Call(t.Context(), p, &parcel{}); err != nil {
			// Whatever comes back must be an error that a Host can read.
			failure := *wire.Error(nil, "", err)
			failure.Data.Stage = eip.DispatchCompleted
			assert.NilError(t, eip.Unmarshal(eip.Marshal(&failure), new(eip.Error)))
		}
	})
}

func TestAPanicCostsOnlyItsCall(t *testing.T) {
	faulty := NewFunc("faulty", func(context.Context, *Local, *parcel) (parcel, error) { panic("at a private line") })
	p := serving(t, echo, faulty)
	_, err := faulty.Call(t.Context(), p, &parcel{})
	assert.ErrorIs(t, err, eip.UnknownOutcome)
	assert.Assert(t, !strings.Contains(err.Error(), "private"))
	echoed, err := echo.Call(t.Context(), p, &parcel{Text: "alive"})
	assert.NilError(t, err)
	assert.Equal(t, echoed.Text, "alive")
}
