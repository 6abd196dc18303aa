package http

import (
	"cmp"
	"net/http"

	"github.com/errata-stream/errata/internal/auth"
	"github.com/errata-stream/errata/internal/bridge"
	"github.com/errata-stream/errata/internal/fault"
	"github.com/errata-stream/errata/internal/http/gen"
	"github.com/errata-stream/errata/internal/instant"
)

func callerOf(r *http.Request) *auth.Token { return auth.CallerOf(r.Context()) }

func (s *server) CreateToken(w http.ResponseWriter, r *http.Request) {
	serve(s, w, r, noParams{}, func() error {
		if !s.Access.HasToken() {
			return fault.New(fault.Forbidden, "this server lets in requests that have no token, so one would keep nobody out: start it with --token")
		}
		request, err := readTokenRequest(r)
		if err != nil {
			return err
		}
		bind := func(job string) (auth.Binding, error) {
			outline, err := bridge.Get(s.DB).Outlines().Of(detached(r), job, len(request.Key))
			if err != nil {
				return auth.Binding{}, err
			}
			return outline.Binding()
		}
		token, secret, err := s.tokens.Issue(detached(r), callerOf(r), request, bind)
		if err != nil {
			return err
		}
		s.log.Debug("token issued", "token", token.Name, "by", token.Issuer.Name)
		described := describeToken(token)
		described.Token = &secret
		w.Header().Set("Cache-Control", "no-store")
		return respond(w, http.StatusCreated, described)
	})
}

func readTokenRequest(r *http.Request) (request auth.Request, _ error) {
	_, body, err := readObjectWithNulls(r, "name", "rights", "jobs", "key", "expires_in")
	if err != nil {
		return request, err
	}
	// A program that has failed to look up its customer must not be given a token for all of them.
	for _, name := range []string{"jobs", "key", "expires_in"} {
		if body[name].Kind() == 'n' {
			return request, badParameter(name, "is null: give it, or leave it out for a token that it does not limit")
		}
	}
	var rightsErr, jobsErr, keyErr, expiryErr error
	request.Rights, rightsErr = body.texts("rights")
	request.Jobs, jobsErr = body.texts("jobs")
	request.Key, keyErr = body.texts("key")
	request.ExpiresIn, expiryErr = body.duration("expires_in")
	return request, cmp.Or(decodeField(body, "name", &request.Name, "a string"), rightsErr, jobsErr, keyErr, expiryErr)
}

func (s *server) ListTokens(w http.ResponseWriter, r *http.Request, p gen.ListTokensParams) {
	serve(s, w, r, p, func() error {
		limit, err := pageLimit(p.Limit)
		if err != nil {
			return err
		}
		tokens, more, err := s.tokens.List(r.Context(), callerOf(r), value(p.Cursor), limit)
		if err != nil {
			return err
		}
		list := gen.TokenList{Tokens: []gen.Token{}}
		for _, token := range tokens {
			list.Tokens = append(list.Tokens, describeToken(token))
		}
		if more {
			list.Next = &tokens[len(tokens)-1].Name
		}
		return respond(w, http.StatusOK, list)
	})
}

func (s *server) GetOwnToken(w http.ResponseWriter, r *http.Request) {
	serve(s, w, r, noParams{}, func() error { return respond(w, http.StatusOK, describeToken(callerOf(r))) })
}

func (s *server) RevokeToken(w http.ResponseWriter, r *http.Request, name string) {
	serve(s, w, r, noParams{}, func() error {
		if err := s.tokens.Revoke(detached(r), callerOf(r), name); err != nil {
			return err
		}
		s.log.Info("token revoked", "token", name, "by", callerOf(r).Name)
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
}

func describeToken(t *auth.Token) gen.Token {
	described := gen.Token{Name: t.Name, Rights: t.Rights.Names(), Jobs: t.Jobs, Key: t.Key}
	if t.IsIssued() {
		described.CreatedAt = new(instant.Format(t.Created.UnixMilli()))
		described.CreatedBy = &t.Issuer.Name
	}
	if !t.Expires.IsZero() {
		described.ExpiresAt = new(instant.Format(t.Expires.UnixMilli()))
	}
	return described
}
