package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/errata-stream/errata/internal/charset"
	"github.com/errata-stream/errata/internal/fault"
)

// maxDocumentBytes is the server's limit on a spec. It also bounds what aliases expand to.
const maxDocumentBytes = 1 << 20

// readDocument returns as JSON a document in JSON or YAML. The argument is a file, "-",
// or if it starts with "{" the document itself.
func readDocument(ctx context.Context, argument string) (json.RawMessage, error) {
	name := "the argument"
	text := []byte(argument)
	if !strings.HasPrefix(strings.TrimSpace(argument), "{") {
		file, err := openFile(ctx, argument)
		if err != nil {
			return nil, err
		}
		defer file.close()
		name = file.name
		text, err = io.ReadAll(io.LimitReader(file, maxDocumentBytes+1))
		if err != nil {
			return nil, err
		}
		if len(text) > maxDocumentBytes {
			return nil, fault.New(fault.TooLarge, "%s is over 1 MiB, too large for a spec, a query or a transaction", name)
		}
	}
	text, _, err := charset.Decode(text, "")
	if err != nil {
		return nil, locate(name, nil, err)
	}
	// Broken JSON may still be YAML, of another meaning.
	if json.Valid(text) {
		return text, nil
	}
	if strings.EqualFold(filepath.Ext(name), ".json") {
		syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(any)))
		return nil, fault.New(fault.InvalidRequest, "%s:%d: %v", name, 1+bytes.Count(text[:syntax.Offset], []byte("\n")), syntax)
	}
	converted, err := yamlToJSON(text)
	if err != nil {
		return nil, fault.New(fault.InvalidRequest, "%s: %v", name, err)
	}
	return converted, nil
}

// yamlToJSON keeps the order of keys and the text of scalars. A plain scalar is a
// number only if JSON would write it so; 007, 1h and 2024-01-31 are texts.
func yamlToJSON(text []byte) ([]byte, error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the document is empty")
	}
	if err != nil {
		return nil, err
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the first document")
	}
	out := yamlConverter{lines: strings.Split(string(text), "\n")}
	err = out.writeNode(&document, 0)
	return out.Bytes(), err
}

type yamlConverter struct {
	bytes.Buffer
	lines []string // They are those of the YAML.
}

func (out *yamlConverter) writeNode(n *yaml.Node, depth int) error {
	const maxDepth = 100
	if depth > maxDepth || out.Len() > maxDocumentBytes {
		return fmt.Errorf("line %d: the document is too deep or too large, once its aliases are expanded", n.Line)
	}
	switch n.Kind {
	case yaml.DocumentNode:
		return out.writeNode(n.Content[0], depth)
	case yaml.AliasNode:
		return out.writeNode(n.Alias, depth+1)
	case yaml.ScalarNode:
		return out.writeScalar(n)
	}
	brackets, mapping := "[]", n.Kind == yaml.MappingNode
	if mapping {
		brackets = "{}"
	}
	out.WriteByte(brackets[0])
	for i, child := range n.Content {
		isKey := mapping && i%2 == 0
		if i > 0 && (isKey || !mapping) {
			out.WriteByte(',')
		}
		if isKey && (child.Kind != yaml.ScalarNode || child.ShortTag() == "!!merge") {
			return fmt.Errorf("line %d: a key must be a name, and << is not supported", child.Line)
		}
		if isKey {
			out.WriteString(jsonText(child.Value) + ":")
		} else if err := out.writeNode(child, depth+1); err != nil {
			return err
		}
	}
	return out.WriteByte(brackets[1])
}

// hasBareTag looks at the source, since the parser drops the "!" of "! cancelled" without a trace.
func (out *yamlConverter) hasBareTag(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 || n.Line < 1 || n.Line > len(out.lines) {
		return false
	}
	column := 0
	for _, c := range out.lines[n.Line-1] {
		column++
		if column == n.Column {
			return c == '!'
		}
	}
	return false
}

func (out *yamlConverter) writeScalar(n *yaml.Node) error {
	switch tag := n.ShortTag(); {
	case !strings.HasPrefix(tag, "!!") || out.hasBareTag(n):
		return fmt.Errorf("line %d: in YAML, ! starts a tag: put the value in quotes", n.Line)
	case tag == "!!null":
		out.WriteString("null")
	case tag == "!!bool":
		out.WriteString(strings.ToLower(n.Value))
	case n.Style == 0 && json.Valid([]byte(n.Value)):
		out.WriteString(n.Value)
	default:
		out.WriteString(jsonText(n.Value))
	}
	return nil
}
