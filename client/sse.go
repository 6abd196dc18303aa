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
	// comment is whether the block has a comment line, as a heartbeat does.
	comment bool
}

// eventReader reads a text/event-stream.
type eventReader struct{ lines *bufio.Reader }

func newEventReader(r io.Reader) *eventReader { return &eventReader{bufio.NewReaderSize(r, 64<<10)} }

// next returns the next block once its closing blank line has arrived. It never returns part of a
// block.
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
			event.data = append(event.data, value...)
			event.data = append(event.data, '\n')
		}
	}
}

// watchedReader runs a watchdog timer only while it waits for data, so that a slow consumer is not
// mistaken for a dead server.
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
