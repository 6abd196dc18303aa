package http_test

import (
	"net/http"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	server "github.com/errata-stream/errata/internal/http"
	"github.com/errata-stream/errata/internal/http/gen"
)

func TestEveryBodyIsDecoded(t *testing.T) {
	for name, form := range map[string]encoding.Encoding{
		"UTF-8 with a mark":   unicode.UTF8BOM,
		"UTF-16 with a mark":  unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 with no mark": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		t.Run(name, func(t *testing.T) {
			encode := func(text string) string {
				data, err := form.NewEncoder().String(text)
				check(t, err)
				return data
			}
			const key = "ö\ufffd"
			event := func(id string) string { return `{"id":"` + id + `","k":"` + key + `","l":"","time":1,"v":1}` }
			c := client{t, newHandler(t, server.Config{})}
			equal(t, "creating", c.do("PUT", "", encode(jobSpec)).Code, http.StatusCreated)
			equal(t, "patching", c.do("PATCH", "", encode(`{"retention":"30d"}`)).Code, http.StatusOK)
			c.post("/events", encode(event("a")))
			c.post("/events", encode("id,k,l,time,v\nb,"+key+",,1,2\n"))
			c.post("/transactions", encode(`{"changes":[{"op":"put","event":`+event("c")+`}]}`))
			equal(t, "sums", get[results](c, "/results").sums(), "[4]")
			found := decode[gen.QueryResult](t, c.do("POST", "/query", encode(`{"group_by":"k"}`)), http.StatusOK)
			equal(t, "the key", found.Rows[0].Key[0], key)
			c.post("/watermark", encode(`{"to":5}`))
			equal(t, "forking", c.do("POST", "/fork", encode(`{"name":"other"}`)).Code, http.StatusCreated)
		})
	}
}

func TestARepeatIsKnownByTheBodyAsSent(t *testing.T) {
	c := newClient(t)
	for path, body := range map[string]string{
		"/events":       put("a", "x", 1, 2),
		"/transactions": `{"changes":[{"op":"put","event":` + put("b", "x", 1, 2) + `}]}`,
		"/watermark":    `{"to":0}`,
	} {
		c.post(path, "\ufeff"+body, "Idempotency-Key", path)
		equal(t, path+" again", c.post(path, "\ufeff"+body, "Idempotency-Key", path).Duplicate, true)
		equal(t, path+" with no mark", c.do("POST", path, body, "Idempotency-Key", path).Code, http.StatusUnprocessableEntity)
	}
}

func TestACharsetCountsOnlyForEvents(t *testing.T) {
	c := newClient(t)
	c.post("/transactions", `{"changes":[{"op":"put","event":`+put("a", "ö", 1, 2)+`}]}`, "Content-Type", "text/plain; charset=ISO-8859-1")
	equal(t, "the key", get[results](c, "/results").Rows[0].Key[0], "ö")
}
