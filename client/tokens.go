package client

import (
	"bytes"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/errata-stream/errata/client/internal/gen"
)

// Right is something that a token may do.
type Right string

// The rights. RightAdmin includes the others, and no other includes any.
const (
	RightRead    Right = "read"
	RightWrite   Right = "write"
	RightRestate Right = "restate"
	RightAdmin   Right = "admin"
)

// TokenRequest asks for a token. Only Rights is required.
type TokenRequest struct {
	// Name is the By of the token's commits. By default it is a random one.
	Name   string
	Rights []Right
	// Jobs are names, each of which may end in "*". If it is nil, they are the issuer's.
	Jobs []string
	// Key is the first parts of the only keys that the token reads. If it is nil, the token reads all keys.
	Key []string
	// ExpiresIn is 0 for a token that lasts as long as its issuer.
	ExpiresIn time.Duration
}

// Token is what a caller may do.
type Token struct {
	Name string `json:"name"`
	// Secret is for [Options].Token. Only [Client.CreateToken] sets it.
	Secret string   `json:"token,omitempty"`
	Rights []Right  `json:"rights"`
	Jobs   []string `json:"jobs"`
	Key    []string `json:"key,omitempty"`
	// CreatedAt is nil for a token that the server was started with, and ExpiresAt for one that does not expire.
	CreatedAt *Time  `json:"created_at,omitempty"`
	CreatedBy string `json:"created_by,omitempty"`
	ExpiresAt *Time  `json:"expires_at,omitempty"`
}

// CreateToken issues a token. If an answer is lost, the retry of a request with a Name fails with [CodeTokenExists],
// since nobody has that token's secret: revoke it, and ask again.
func (c *Client) CreateToken(ctx context.Context, request TokenRequest) (*Token, error) {
	wire := struct {
		Name      string   `json:"name,omitzero"`
		Rights    []Right  `json:"rights"`
		Jobs      []string `json:"jobs,omitzero"`
		Key       []string `json:"key,omitzero"`
		ExpiresIn string   `json:"expires_in,omitzero"`
	}{Name: request.Name, Rights: request.Rights, Jobs: request.Jobs, Key: request.Key}
	if request.ExpiresIn != 0 {
		wire.ExpiresIn = strconv.FormatInt(request.ExpiresIn.Milliseconds(), 10) + "ms"
	}
	body, _ := json.Marshal(wire) // Plain data always encodes.
	return decode[Token](c.fetch(ctx, func(ctx context.Context) (*http.Response, error) {
		return c.api.CreateTokenWithBody(ctx, jsonType, bytes.NewReader(body))
	}))
}

// Tokens ranges over the live tokens that the client's own could have issued, by name.
func (c *Client) Tokens(ctx context.Context) iter.Seq2[Token, error] {
	return list[Token](ctx, c, func(ctx context.Context, cursor *string) (*http.Response, error) {
		return c.api.ListTokens(ctx, &gen.ListTokensParams{Limit: new(pageItems), Cursor: cursor})
	})
}

// OwnToken returns what the client may do. On a server that needs no token, the Name is empty.
func (c *Client) OwnToken(ctx context.Context) (*Token, error) {
	return decode[Token](c.fetch(ctx, func(ctx context.Context) (*http.Response, error) { return c.api.GetOwnToken(ctx) }))
}

// RevokeToken ends a token, and all that were issued with it. A retry that finds the token gone is a success.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.remove(ctx, CodeNotFound, func(ctx context.Context) (*http.Response, error) { return c.api.RevokeToken(ctx, name) })
}
