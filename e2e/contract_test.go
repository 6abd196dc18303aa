package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
)

const contractPath = "../api/openapi.yaml"

// contract judges answers by the OpenAPI document.
type contract struct {
	doc        *openapi3.T
	routes     *http.ServeMux
	operations map[string]*openapi3.Operation // by route pattern
}

var loadContract = sync.OnceValues(func() (*contract, error) {
	doc, err := openapi3.NewLoader().LoadFromFile(contractPath)
	if err != nil {
		return nil, err
	}
	// Clients must allow for new fields, but the server must document those it sends.
	for _, schema := range doc.Components.Schemas {
		if len(schema.Value.Properties) > 0 {
			schema.Value.AdditionalProperties.Has = new(false)
		}
	}
	c := &contract{doc: doc, routes: http.NewServeMux(), operations: map[string]*openapi3.Operation{}}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			c.routes.Handle(method+" "+path, http.NotFoundHandler())
			c.operations[method+" "+path] = operation
		}
	}
	return c, nil
})

// checkAnswer validates an answer, and returns the ID of its operation.
func (c *contract) checkAnswer(answer *http.Response, body []byte) (string, error) {
	id, declared := "", c.doc.Components.Responses["Problem"]
	if _, pattern := c.routes.Handler(answer.Request); c.operations[pattern] != nil {
		operation := c.operations[pattern]
		id, declared = operation.OperationID, operation.Responses.Status(answer.StatusCode)
		if declared == nil && answer.StatusCode >= http.StatusBadRequest {
			declared = operation.Responses.Default()
		}
	}
	if declared == nil {
		return id, fmt.Errorf("status %d is not declared", answer.StatusCode)
	}
	for name := range declared.Value.Headers {
		if answer.Header.Get(name) == "" {
			return id, fmt.Errorf("the header %s is missing", name)
		}
	}
	if len(declared.Value.Content) == 0 && len(body) == 0 {
		return id, nil
	}
	mediaType, _, _ := mime.ParseMediaType(answer.Header.Get("Content-Type"))
	switch media := declared.Value.Content[mediaType]; {
	case media == nil:
		return id, fmt.Errorf("content type %q is not declared", mediaType)
	case mediaType == "application/x-ndjson":
		for line := range bytes.Lines(body) {
			if err := c.checkNamed("Row", line); err != nil {
				return id, err
			}
		}
	case strings.HasSuffix(mediaType, "json"):
		return id, checkJSON(media.Schema.Value, body)
	}
	return id, nil
}

// checkEvent validates the data of a server-sent event.
func (c *contract) checkEvent(e event) error {
	schema, known := map[string]string{"change": "Change", "commit": "CommitMarker", "reset": "Reset"}[e.name]
	if !known {
		return fmt.Errorf("there is no event %q", e.name)
	}
	if (e.id != "") != (e.name == "commit") {
		return fmt.Errorf("a %s event has the id %q", e.name, e.id)
	}
	return c.checkNamed(schema, e.data)
}

func (c *contract) checkNamed(schema string, text []byte) error {
	return checkJSON(c.doc.Components.Schemas[schema].Value, text)
}

func checkJSON(schema *openapi3.Schema, text []byte) error {
	var value any // as the validator takes it
	if err := json.Unmarshal(text, &value); err != nil {
		return err
	}
	return schema.VisitJSON(value, openapi3.VisitAsResponse())
}
