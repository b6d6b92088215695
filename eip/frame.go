package eip

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"
)

const (
	// TransferWindow is how many chunks a sender may have without credit.
	TransferWindow = 8

	frameMagic      = "EIPD\x01"
	frameHeaderSize = 24
)

// FrameKind says what a data frame does.
type FrameKind byte

// The kinds of frame.
const (
	FrameAttach FrameKind = 1 + iota
	FrameAttached
	FrameChunk
	FrameEnd
	FrameEndAck
	FrameReset
	FrameCredit
)

// ResetStatus says why a transfer was reset. It is also the error of such a transfer.
type ResetStatus uint16

// The reasons for a reset.
const (
	ResetProtocol ResetStatus = 1 + iota
	ResetDenied
	ResetExpired
	ResetSource
	ResetLimit
	ResetCancelled
	ResetInternal
)

func (s ResetStatus) Error() string {
	reason := "an internal error"
	switch s {
	case ResetProtocol:
		reason = "a frame broke the protocol"
	case ResetDenied:
		reason = "the session has no such transfer"
	case ResetExpired:
		reason = "it expired"
	case ResetSource:
		reason = "the file could not be read or written"
	case ResetLimit:
		reason = "it passed a size limit or ran out of space"
	case ResetCancelled:
		reason = "it was cancelled"
	}
	return "the transfer was reset: " + reason
}

// Frame carries the bytes of a transfer, or controls it. Its parts, with numbers in big-endian order, are:
//
//	"EIPD" and the version 1; the kind, 1 byte, from 1; the status, 2 bytes, from 1 in a reset and else 0
//	the lengths of the session and the handle, 2 bytes each; the offset, 8 bytes; the payload's length, 4 bytes
//	the session; the handle; the payload
type Frame struct {
	Kind    FrameKind
	Status  ResetStatus
	Session ID
	Handle  ID
	// Offset counts from the start of the transfer.
	Offset  uint64
	Payload []byte
}

// HeadSize is the size of the frame without its payload.
func (f *Frame) HeadSize() int { return frameHeaderSize + len(f.Session) + len(f.Handle) }

// AppendHead appends all of the frame but its payload, so that the payload need not be copied.
func (f *Frame) AppendHead(dst []byte) []byte {
	dst = append(append(dst, frameMagic...), byte(f.Kind))
	dst = binary.BigEndian.AppendUint16(dst, uint16(f.Status))
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(f.Session)))
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(f.Handle)))
	dst = binary.BigEndian.AppendUint64(dst, f.Offset)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(f.Payload)))
	return append(append(dst, f.Session...), f.Handle...)
}

// ErrMalformedFrame is wrapped by every error of [ParseFrame].
var ErrMalformedFrame = errors.New("malformed data frame")

// ParseFrame reads a frame, whose payload stays in data.
func ParseFrame(data []byte) (Frame, error) {
	if len(data) < frameHeaderSize || string(data[:len(frameMagic)]) != frameMagic {
		return Frame{}, fmt.Errorf("%w: it does not start with a version 1 header", ErrMalformedFrame)
	}
	sessionEnd := frameHeaderSize + int(binary.BigEndian.Uint16(data[8:]))
	handleEnd := sessionEnd + int(binary.BigEndian.Uint16(data[10:]))
	if int64(handleEnd)+int64(binary.BigEndian.Uint32(data[20:])) != int64(len(data)) {
		return Frame{}, fmt.Errorf("%w: its lengths do not add up", ErrMalformedFrame)
	}
	f := Frame{
		Kind:    FrameKind(data[5]),
		Status:  ResetStatus(binary.BigEndian.Uint16(data[6:])),
		Session: ID(data[frameHeaderSize:sessionEnd]),
		Handle:  ID(data[sessionEnd:handleEnd]),
		Offset:  binary.BigEndian.Uint64(data[12:]),
		Payload: data[handleEnd:],
	}
	if broken := f.check(); broken != "" {
		return Frame{}, fmt.Errorf("%w: %s", ErrMalformedFrame, broken)
	}
	return f, nil
}

func (f *Frame) check() string {
	switch {
	case f.Kind < FrameAttach || f.Kind > FrameCredit:
		return "its kind is unknown"
	case (f.Kind == FrameReset) != (f.Status != 0) || f.Status > ResetInternal:
		return "a reset needs a known status, and other kinds have none"
	case f.Session == "" || f.Handle == "" || !utf8.ValidString(string(f.Session)) || !utf8.ValidString(string(f.Handle)):
		return "its session and handle must be UTF-8 and not empty"
	case (f.Kind == FrameChunk) != (len(f.Payload) > 0):
		return "a chunk needs a payload, and other kinds have none"
	case f.Offset+uint64(len(f.Payload)) < f.Offset:
		return "it ends past the largest offset"
	case f.Kind <= FrameAttached && f.Offset != 0:
		return "an attachment must have offset 0"
	}
	return ""
}

// Window tracks the chunks that a sender has had no credit for.
type Window struct {
	ends []uint64
	sent uint64
}

// Full reports whether the next chunk must wait for credit.
func (w *Window) Full() bool { return len(w.ends) >= TransferWindow }

// Empty reports whether every chunk has been credited.
func (w *Window) Empty() bool { return len(w.ends) == 0 }

// Sent is the number of bytes sent.
func (w *Window) Sent() uint64 { return w.sent }

// Send records a chunk and returns its offset.
func (w *Window) Send(size int) uint64 {
	offset := w.sent
	w.sent += uint64(size)
	w.ends = append(w.ends, w.sent)
	return offset
}

// Credit settles every chunk up to offset. It reports false if no outstanding chunk ends there.
func (w *Window) Credit(offset uint64) bool {
	for i, end := range w.ends {
		if end == offset {
			w.ends = append(w.ends[:0], w.ends[i+1:]...)
			return true
		}
	}
	return false
}
