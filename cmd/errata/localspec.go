package main

import (
	"encoding/json"

	"github.com/errata-stream/errata/internal/instant"
)

// localSpec takes from a valid spec what would send rows away, delete them, or let the clock close them.
func localSpec(text json.RawMessage, hold bool) json.RawMessage {
	input := func(text json.RawMessage) json.RawMessage {
		return editObject(text, func(in object) {
			in.edit("watermark", func(text json.RawMessage) json.RawMessage {
				return editObject(text, func(watermark object) {
					if delete(watermark, "idle"); hold {
						watermark["delay"] = json.RawMessage(jsonText(instant.FormatDuration(heldDelay)))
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

type object map[string]json.RawMessage

func (o object) edit(name string, change func(json.RawMessage) json.RawMessage) {
	if value, ok := o[name]; ok {
		o[name] = change(value)
	}
}

// editObject returns anything but an object as it is.
func editObject(text json.RawMessage, change func(object)) json.RawMessage {
	var o object
	if json.Unmarshal(text, &o) != nil || o == nil {
		return text
	}
	change(o)
	return json.RawMessage(jsonText(o))
}
