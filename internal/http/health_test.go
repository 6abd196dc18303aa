package http_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	server "github.com/errata-stream/errata/internal/http"
)

func TestHealthAnswersHeadWithoutAToken(t *testing.T) {
	c := client{t, newHandler(t, server.Config{Access: server.Access{AdminToken: "admin"}})}
	for _, path := range []string{"/healthz", "/readyz"} {
		w := httptest.NewRecorder()
		c.handler.ServeHTTP(w, httptest.NewRequest(http.MethodHead, path, nil))
		equal(t, path, w.Code, http.StatusOK)
	}
}
