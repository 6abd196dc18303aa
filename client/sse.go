package client

import (
	"bufio"
	"bytes"
	"io"
	"time"
)

// serverEvent is one block of a text/event-stream.
type serverEvent struct {
	name, id string
	data     []byte
	comment  bool
}

type eventReader struct{ lines *bufio.Reader }

func newEventReader(r io.Reader) *eventReader { return &eventReader{bufio.NewReaderSize(r, 64<<10)} }

// next returns a block once its blank line has come, and never a part of one.
func (r *eventReader) next() (serverEvent, error) {
	var event serverEvent
	for {
		line, err := r.lines.ReadBytes('\n')
		if err != nil {
			return serverEvent{}, err
		}
		line = bytes.TrimRight(line, "\r\n")
		if len(line) == 0 {
			return event, nil
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "":
			event.comment = true
		case "event":
			event.name = string(value)
		case "id":
			event.id = string(value)
		case "data":
			event.data = append(append(event.data, value...), '\n')
		}
	}
}

// watchedReader runs a watchdog only while it waits, so a slow consumer is not taken for a dead server.
type watchedReader struct {
	io.Reader
	watchdog *time.Timer
	patience time.Duration
}

func (w watchedReader) Read(p []byte) (int, error) {
	w.watchdog.Reset(w.patience)
	defer w.watchdog.Stop()
	return w.Reader.Read(p)
}
