//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
)

// The register is a job with one event, which conditional transactions replace.
const (
	register     = "/v1/jobs/register"
	registerSpec = `{"window": {"type": "tumbling", "size": "1h"},
		"aggregates": {"value": {"fn": "sum", "field": "value"}}}`
)

type registerState struct{ version, value int }

// registerCall is a read if it has no value.
type registerCall struct{ ifVersion, value int }

type registerAnswer struct {
	status int
	registerState
}

var registerModel = porcupine.NondeterministicModel{
	Init: func() []any { return []any{registerState{}} },
	Step: func(state, input, output any) []any {
		now, call, answer := state.(registerState), input.(registerCall), output.(registerAnswer)
		written, matches := registerState{now.version + 1, call.value}, call.ifVersion == now.version
		switch known := answer.status != 0; {
		case call.value == 0 && answer.registerState == now, answer.status == http.StatusConflict && !matches, !known && !matches:
			return []any{now}
		case call.value != 0 && answer.status == http.StatusOK && matches && answer.version == written.version:
			return []any{written}
		case !known:
			return []any{now, written}
		}
		return nil
	},
}

// history is what the register's clients asked and were told.
type history struct {
	*nodes
	began           time.Time
	values, written atomic.Int64

	mu         sync.Mutex
	operations []porcupine.Operation
}

// do asks one node once, and returns the version that it learns of, or 0.
func (h *history) do(node int, within time.Duration, call registerCall) int {
	line, body := "GET "+register+"/results", ""
	if call.value != 0 {
		line = "POST " + register + "/transactions"
		body = fmt.Sprintf(`{"if_version": %d, "changes": [{"op": "put", "event": {"id": "x", "time": 0, "value": %d}}]}`, call.ifVersion, call.value)
	}
	op := porcupine.Operation{Input: call, Call: int64(time.Since(h.began))}
	status, text := h.try(node, within, line, body)
	op.Return = int64(time.Since(h.began))
	var got struct {
		Version int
		Rows    []struct{ Values struct{ Value int } }
	}
	answer := registerAnswer{status: status}
	switch {
	case status == http.StatusOK && json.Unmarshal([]byte(text), &got) == nil:
		answer.version = got.Version
		if call.value != 0 {
			h.written.Add(1)
		} else if len(got.Rows) > 0 {
			answer.value = got.Rows[0].Values.Value
		}
	case status == http.StatusConflict && call.value != 0:
	case status != 0 && status != http.StatusServiceUnavailable:
		h.t.Errorf("%s: %d %s", line, status, text)
		return 0
	case call.value == 0:
		return 0
	default: // it may take effect at any later time
		answer.status, op.Return = 0, math.MaxInt64
	}
	op.Output = answer
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, op)
	return answer.version
}

// turn reads through a node, and writes on top of what it read.
func (h *history) turn(node int, known *int) {
	const within = 2 * time.Second
	if version := h.do(node, within, registerCall{}); version > 0 || *known == 0 {
		*known = max(version, h.do(node, within, registerCall{version, int(h.values.Add(1))}))
	}
}

func (h *history) check() {
	h.t.Helper()
	model := registerModel.ToModel()
	equal(h.t, "the register's history", porcupine.CheckOperationsTimeout(model, h.operations, time.Minute), porcupine.Ok)
	h.t.Logf("%d operations on the register, with %d writes", len(h.operations), h.written.Load())

	stale := porcupine.Operation{Input: registerCall{}, Output: registerAnswer{status: http.StatusOK}, Call: int64(time.Since(h.began))}
	stale.Return = stale.Call + 1
	equal(h.t, "the history with a stale read", porcupine.CheckOperationsTimeout(model, append(slices.Clip(h.operations), stale), time.Second) == porcupine.Ok, false)
}
