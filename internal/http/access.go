package http

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/cors"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/fault"
)

// Access says who may do what. Its zero value answers only to this machine's names.
type Access struct {
	// These are the tokens. One that is "" does not exist.
	AdminToken, WriteToken, ReadToken string
	// Origins are the sites whose pages may call the API. "*" is all, and needs a token.
	Origins []string
	// Hosts are the names that a server with no token answers to, beside loopback's.
	Hosts []string
	// AnyAddress has a server with no token answer to every IP address too.
	AnyAddress bool
	// LoopbackOnly has a server with no token refuse the requests that did not come over loopback.
	// It is for a handler that cannot choose where it listens.
	LoopbackOnly bool
}

// HasToken reports whether requests need a token.
func (a *Access) HasToken() bool { return a.AdminToken+a.WriteToken+a.ReadToken != "" }

// AccessNames are what a program's users call the settings of an Access, such as its flags.
type AccessNames struct{ AdminToken, WriteToken, ReadToken, Origins, Hosts string }

// Validate returns an error that names a wrong setting, and never shows a token.
func (a *Access) Validate(names AccessNames) error {
	tokens := []string{a.AdminToken, a.WriteToken, a.ReadToken}
	for i, name := range []string{names.AdminToken, names.WriteToken, names.ReadToken} {
		if err := CheckToken(name, tokens[i]); err != nil {
			return err
		}
		if tokens[i] != "" && slices.Contains(tokens[:i], tokens[i]) {
			return fmt.Errorf("%s, %s and %s must differ", names.AdminToken, names.WriteToken, names.ReadToken)
		}
	}
	for _, origin := range a.Origins {
		if origin == "*" && !a.HasToken() {
			return fmt.Errorf("%s * would let every site read and write: set a token, or list the origins", names.Origins)
		}
		if origin != "*" && !isOrigin(origin) {
			return fmt.Errorf("%s %q must be a scheme and a host with no path, such as https://app.example.com", names.Origins, origin)
		}
	}
	for _, host := range a.Hosts {
		if host == "" || strings.ContainsAny(host, "/* ") {
			return fmt.Errorf("%s %q must be a name, such as errata.example.com", names.Hosts, host)
		}
	}
	return nil
}

// MaxTokenBytes is the length of the longest token.
const MaxTokenBytes = 4 << 10

// CheckToken refuses a token that a client could not send in a header. The error names the setting.
func CheckToken(setting, token string) error {
	if len(token) > MaxTokenBytes || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return fmt.Errorf("%s must be at most %d printable ASCII characters, with no spaces", setting, MaxTokenBytes)
	}
	return nil
}

// isOrigin reports whether a text names exactly one site.
func isOrigin(text string) bool {
	err := new(http.CrossOriginProtection).AddTrustedOrigin(text)
	return err == nil && !strings.Contains(text, "*")
}

// guard enforces an Access.
type guard struct {
	// fixed has the tokens of the Access.
	fixed        []fixedToken
	issued       *auth.Tokens
	hosts        []string // They are as hostName returns them.
	anyAddress   bool
	loopbackOnly bool
	crossSite    http.CrossOriginProtection
}

// fixedToken is a token with the hash of its secret. Comparing hashes does not betray a secret's length.
type fixedToken struct {
	*auth.Token
	digest [sha256.Size]byte
}

func newGuard(a *Access, issued *auth.Tokens) *guard {
	g := &guard{issued: issued, anyAddress: a.AnyAddress, loopbackOnly: a.LoopbackOnly}
	for token, secret := range map[*auth.Token]string{
		auth.Fixed("admin", auth.Admin): a.AdminToken, auth.Fixed("write", auth.Write|auth.Read): a.WriteToken, auth.Fixed("read", auth.Read): a.ReadToken,
	} {
		if secret != "" {
			g.fixed = append(g.fixed, fixedToken{token, sha256.Sum256([]byte(secret))})
		}
	}
	for _, host := range a.Hosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	for _, origin := range a.Origins {
		_ = g.crossSite.AddTrustedOrigin(strings.ToLower(origin)) // Only "*" fails, and with a token this is not used.
	}
	return g
}

// check refuses a request for a route, or returns its caller. That is nil for a public route.
func (g *guard) check(w http.ResponseWriter, r *http.Request, to route) (*auth.Token, error) {
	if len(g.fixed) == 0 {
		if err := g.checkWithoutToken(r); err != nil {
			return nil, err
		}
	}
	if to.isPublic() {
		return nil, nil
	}
	secret := presentedToken(r, to)
	caller, err := g.identify(r.Context(), secret)
	switch {
	case errors.Is(err, auth.ErrUnknown) && secret == "":
		w.Header().Set("WWW-Authenticate", `Bearer realm="errata"`)
		return nil, fault.New(fault.Unauthorized, `this request needs a token: send it as "Authorization: Bearer TOKEN"`)
	case errors.Is(err, auth.ErrUnknown):
		w.Header().Set("WWW-Authenticate", `Bearer realm="errata", error="invalid_token"`)
		return nil, err
	case err != nil:
		return nil, err
	}
	return caller, to.authorize(r, caller)
}

// identify returns the token of a secret, which may be "". An issued token has only its own rights even on a
// server that needs none, so a customer's page never shows more than it did.
func (g *guard) identify(ctx context.Context, secret string) (*auth.Token, error) {
	digest := sha256.Sum256([]byte(secret))
	for _, known := range g.fixed {
		if subtle.ConstantTimeCompare(digest[:], known.digest[:]) == 1 {
			return known.Token, nil
		}
	}
	if id, looksIssued := auth.IdentityOf(secret); looksIssued {
		return g.issued.Find(context.WithoutCancel(ctx), id)
	}
	if len(g.fixed) == 0 {
		return auth.Anyone, nil
	}
	return nil, auth.ErrUnknown
}

// presentedToken returns the token that a request came with, or "". The changelog takes one in
// its query too, since a browser's EventSource cannot set a header.
func presentedToken(r *http.Request, to route) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	if to.method == http.MethodGet && to.pattern == changelogRoute {
		return r.URL.Query().Get("access_token")
	}
	return ""
}

// checkWithoutToken keeps other machines and web pages away from a server that has no token. A
// page could post to it from its own site, or have its own name resolve to this machine.
func (g *guard) checkWithoutToken(r *http.Request) error {
	if g.loopbackOnly && !cameOverLoopback(r) {
		return fault.New(fault.Forbidden, "a server with no token answers only over loopback: give it a token")
	}
	if !g.answersTo(hostName(r.Host)) {
		return fault.New(fault.Forbidden, "a server with no token does not answer to the host %s: "+
			"use localhost, or start it with --allow-host or --token", fault.Quote(r.Host))
	}
	if err := g.crossSite.Check(r); err != nil {
		return fault.New(fault.Forbidden, "a server with no token takes no writes from pages of another site, %s: "+
			"start it with --cors-origin or --token", fault.Quote(r.Header.Get("Origin")))
	}
	return nil
}

// cameOverLoopback reports whether a request reached the server by a way that is open only to
// this machine. If the server does not say where it listens, the client's address decides.
func cameOverLoopback(r *http.Request) bool {
	switch local := r.Context().Value(http.LocalAddrContextKey).(type) {
	case *net.TCPAddr:
		return local.IP.IsLoopback()
	case *net.UnixAddr:
		return true
	}
	client, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && client.Addr().IsLoopback()
}

// answersTo reports whether a server with no token takes requests for a host's name.
func (g *guard) answersTo(name string) bool {
	if name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") || slices.Contains(g.hosts, name) {
		return true // A browser always sends a name, and never looks up those of localhost.
	}
	address, err := netip.ParseAddr(name)
	return err == nil && (address.IsLoopback() || g.anyAddress)
}

// hostName returns a host without its port, in the form in which names are compared.
func hostName(host string) string {
	if _, err := netip.ParseAddr(host); err != nil {
		host = (&url.URL{Host: host}).Hostname()
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

// allowOrigins returns the middleware for CORS. It answers preflights, which carry no token, and
// lets the pages of those sites read answers.
func allowOrigins(origins []string) func(http.Handler) http.Handler {
	const preflightSeconds = 600
	return cors.New(cors.Options{
		AllowedOrigins: origins,
		AllowedMethods: methods,
		AllowedHeaders: []string{"*"}, // A CloudEvent may have any header that starts with ce-.
		ExposedHeaders: []string{versionHeader, "Retry-After", "Location", "WWW-Authenticate", positionHeader},
		MaxAge:         preflightSeconds,
	}).Handler
}
