package client_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/errata-stream/errata/client"
)

func TestJobExistsNamesTheDifferences(t *testing.T) {
	c, _ := setUp(t, client.Options{})
	other := strings.NewReplacer(`"10s"`, `"20s"`, `"key":"k"`, `"key":["k"],"time":"at"`).Replace(sumSpec)
	_, err := c.CreateJob(t.Context(), "j", json.RawMessage(other))
	refusal, ok := errors.AsType[*client.Error](err)
	equal(t, "the server refused", ok, true)
	equal(t, "the differences", asJSON(refusal.Differences()), `["input.time","window.size"]`)
	equal(t, refusal.Detail, strings.Contains(refusal.Detail, `"input.time", "window.size"`), true)
}
