package main

import (
	"encoding/json"

	"github.com/errata-stream/errata/internal/instant"
)

// localSpec removes from a valid spec what would read a source, send rows away, delete them, or let the
// clock close them. With deferWatermark, it also keeps the events from moving the watermark.
func localSpec(text json.RawMessage, deferWatermark bool) json.RawMessage {
	input := func(text json.RawMessage) json.RawMessage {
		return editObject(text, func(in object) {
			delete(in, "source")
			in.edit("watermark", func(text json.RawMessage) json.RawMessage {
				return editObject(text, func(watermark object) {
					delete(watermark, "idle")
					if deferWatermark {
						watermark["delay"] = json.RawMessage(jsonText(instant.FormatDuration(deferringDelay)))
					}
				})
			})
		})
	}
	return editObject(text, func(job object) {
		delete(job, "sinks")
		delete(job, "retention")
		job.edit("input", input)
		job.edit("inputs", func(text json.RawMessage) json.RawMessage {
			return editObject(text, func(inputs object) {
				for name := range inputs {
					inputs.edit(name, input)
				}
			})
		})
	})
}

// object is a JSON object whose values are not decoded.
type object map[string]json.RawMessage

func (o object) edit(name string, change func(json.RawMessage) json.RawMessage) {
	if value, ok := o[name]; ok {
		o[name] = change(value)
	}
}

// editObject changes a JSON object, and returns any other value as it is.
func editObject(text json.RawMessage, change func(object)) json.RawMessage {
	var o object
	if json.Unmarshal(text, &o) != nil || o == nil {
		return text
	}
	change(o)
	return json.RawMessage(jsonText(o))
}
