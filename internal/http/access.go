package http

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/cors"

	"github.com/errata-stream/errata/internal/fault"
)

// Access says who may do what. Its zero value serves this machine alone.
type Access struct {
	AdminToken, WriteToken, ReadToken string // "" if there is none
	// Origins are the sites whose pages may call the API. "*" is all, and needs a token.
	Origins []string
	// Hosts are the names that a server with no token answers to, beside loopback's.
	Hosts []string
	// AnyAddress has it answer to every IP address too.
	AnyAddress bool
}

// HasToken reports whether requests need a token.
func (a *Access) HasToken() bool { return a.AdminToken+a.WriteToken+a.ReadToken != "" }

// Validate returns an error that names a flag, and never a token.
func (a *Access) Validate() error {
	tokens := []string{a.AdminToken, a.WriteToken, a.ReadToken}
	for i, token := range tokens {
		if token != "" && slices.Contains(tokens[:i], token) {
			return errors.New("--token, --write-token and --read-token must differ")
		}
	}
	for _, origin := range a.Origins {
		if origin == "*" && !a.HasToken() {
			return errors.New("--cors-origin * would let every site read and write: set a token, or list the origins")
		} else if origin != "*" && (strings.Contains(origin, "*") || new(http.CrossOriginProtection).AddTrustedOrigin(origin) != nil) {
			return fmt.Errorf("--cors-origin %q must be a scheme and a host with no path, such as https://app.example.com", origin)
		}
	}
	for _, host := range a.Hosts {
		if host == "" || strings.ContainsAny(host, "/* ") {
			return fmt.Errorf("--allow-host %q must be a name, such as errata.example.com", host)
		}
	}
	return nil
}

// guard enforces an Access.
type guard struct {
	digests    map[right][sha256.Size]byte // of the tokens, so that a comparison does not tell their length
	hosts      []string
	anyAddress bool
	crossSite  http.CrossOriginProtection
}

func newGuard(a *Access) *guard {
	g := &guard{digests: map[right][sha256.Size]byte{}, anyAddress: a.AnyAddress}
	for granted, token := range map[right]string{admin: a.AdminToken, writing: a.WriteToken, reading: a.ReadToken} {
		if token != "" {
			g.digests[granted] = sha256.Sum256([]byte(token))
		}
	}
	for _, host := range a.Hosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	for _, origin := range a.Origins {
		_ = g.crossSite.AddTrustedOrigin(strings.ToLower(origin)) // only "*" fails, which comes with a token
	}
	return g
}

// check returns why a request for a route is refused, or nil.
func (g *guard) check(w http.ResponseWriter, r *http.Request, to route) error {
	if len(g.digests) == 0 {
		return g.checkBrowser(r)
	}
	needed := to.needs()
	if needed == public {
		return nil
	}
	token := presentedToken(r, to)
	switch granted := g.rightOf(token); {
	case token == "":
		w.Header().Set("WWW-Authenticate", `Bearer realm="errata"`)
		return fault.New(fault.Unauthorized, `this request needs %s: send it as "Authorization: Bearer TOKEN"`, needed)
	case granted == public:
		w.Header().Set("WWW-Authenticate", `Bearer realm="errata", error="invalid_token"`)
		return fault.New(fault.Unauthorized, "the token is not one of this server's: send %s", needed)
	case granted < needed:
		return fault.New(fault.Forbidden, "this request needs %s, and came with %s", needed, granted)
	}
	return nil
}

func presentedToken(r *http.Request, to route) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	} else if to.method == http.MethodGet && to.pattern == changelogRoute {
		return r.URL.Query().Get("access_token")
	}
	return ""
}

// rightOf compares a token with all of the server's, each in constant time.
func (g *guard) rightOf(token string) right {
	granted, digest := int(public), sha256.Sum256([]byte(token))
	for its, known := range g.digests {
		granted = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], known[:]), int(its), granted)
	}
	return right(granted)
}

// checkBrowser keeps web pages from a server with no token. A page could post to it
// from its own site, or have its own name resolve to this machine.
func (g *guard) checkBrowser(r *http.Request) error {
	if !g.answersTo(hostName(r.Host)) {
		return fault.New(fault.Forbidden, "a server with no token does not answer to the host %s: "+
			"use localhost, or start it with --allow-host or --token", fault.Quote(r.Host))
	} else if g.crossSite.Check(r) != nil {
		return fault.New(fault.Forbidden, "a server with no token takes no writes from pages of another site, %s: "+
			"start it with --cors-origin or --token", fault.Quote(r.Header.Get("Origin")))
	}
	return nil
}

func (g *guard) answersTo(name string) bool {
	if name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") || slices.Contains(g.hosts, name) {
		return true // a browser always sends a name, and never looks up those of localhost
	}
	address, err := netip.ParseAddr(name)
	return err == nil && (address.IsLoopback() || g.anyAddress)
}

// hostName drops the port.
func hostName(host string) string {
	if _, err := netip.ParseAddr(host); err != nil {
		host = (&url.URL{Host: host}).Hostname()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// allowOrigins answers preflights, which carry no token, and lets pages read answers.
func allowOrigins(origins []string) func(http.Handler) http.Handler {
	const preflightSeconds = 600
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: methods,
		AllowedHeaders: []string{"*"}, // a CloudEvent may have any header that starts with ce-
		ExposedHeaders: []string{"Errata-Version", "Retry-After", "Location", "WWW-Authenticate", positionHeader},
		MaxAge:         preflightSeconds,
	}).Handler
}
