package main

import (
	"net/http"
	"net/http/pprof"
	"strings"
)

// withProfiles serves Go's profiles under /debug/pprof/, beside the API.
func withProfiles(api http.Handler) http.Handler {
	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The API does not go through the mux, which would clean IDs such as "a//b" out of its paths.
		if strings.HasPrefix(r.URL.Path, "/debug/pprof/") {
			profiles.ServeHTTP(w, r)
		} else {
			api.ServeHTTP(w, r)
		}
	})
}
