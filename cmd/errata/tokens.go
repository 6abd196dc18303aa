package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/errata-stream/errata/client"
	"github.com/errata-stream/errata/internal/instant"
)

type tokensCommand struct {
	List   tokensList   `cmd:"" default:"1" help:"List the issued tokens."`
	Create tokensCreate `cmd:"" help:"Issue a token, and print its secret, this once."`
	Revoke tokensRevoke `cmd:"" help:"End a token, and all that were issued with it."`
	Self   tokensSelf   `cmd:"" help:"Show what the token in use may do."`
}

var tokenLayout = layout[client.Token]{
	[]string{"name", "rights", "jobs", "key", "created_by", "created_at", "expires_at"},
	func(t client.Token) []string {
		var rights []string
		for _, right := range t.Rights {
			rights = append(rights, string(right))
		}
		var key string
		if t.Key != nil {
			key = jsonText(t.Key)
		}
		return texts(t.Name, strings.Join(rights, ","), strings.Join(t.Jobs, ","), key, t.CreatedBy, timeCell(t.CreatedAt), timeCell(t.ExpiresAt))
	},
}

type tokensList struct{}

func (tokensList) Run(s *session) error {
	return printAll(s.format, tokenLayout, s.client.Tokens(s.ctx))
}

type tokensSelf struct{}

func (tokensSelf) Run(s *session) error {
	token, err := s.client.OwnToken(s.ctx)
	if err != nil {
		return err
	}
	return printOne(s.format, tokenLayout, *token)
}

type tokensCreate struct {
	Name      string         `arg:"" optional:"" help:"The token's name, which is the \"by\" of its commits. By default, a random one."`
	Rights    []client.Right `required:"" placeholder:"RIGHT" help:"Some of read, write, restate and admin."`
	Jobs      *[]string      `placeholder:"JOB" help:"The jobs that it is for, each of which may end in *. By default, those of the token in use."`
	Key       []string       `sep:"none" placeholder:"PART" help:"The only key that it reads. Repeat it for each part."`
	ExpiresIn *string        `placeholder:"DURATION" help:"How long it lasts, such as 1h or 90d. By default, as long as the token in use."`
}

func (*tokensCreate) Help() string {
	return `  errata tokens create ingest --rights write --jobs 'billing-*' > ingest.token
  errata tokens create --rights read --jobs usage --key c7 --expires-in 1h

Only the secret is printed, unless --format is json or ndjson.`
}

func (c *tokensCreate) Run(s *session, line *commandLine) error {
	request := client.TokenRequest{Name: c.Name, Rights: c.Rights, Key: c.Key}
	if c.Jobs != nil { // An empty flag, as from a variable that is not set, must not stand for all jobs.
		request.Jobs = append([]string{}, *c.Jobs...)
	}
	if c.ExpiresIn != nil {
		milliseconds, err := instant.ParseDuration(*c.ExpiresIn)
		request.ExpiresIn = time.Duration(milliseconds) * time.Millisecond
		if err != nil || milliseconds <= 0 || request.ExpiresIn.Milliseconds() != milliseconds {
			return usageError{fmt.Errorf("--expires-in %q is not a duration such as 1h or 90d, of up to 290 years", *c.ExpiresIn)}
		}
	}
	token, err := s.client.CreateToken(s.ctx, request)
	if err != nil {
		return err
	}
	if line.Format == formatJSON || line.Format == formatNDJSON {
		return printOne(s.format, tokenLayout, *token)
	}
	return printLine(token.Secret)
}

type tokensRevoke struct {
	Name string `arg:"" help:"The token's name."`
}

func (c *tokensRevoke) Run(s *session) error { return s.client.RevokeToken(s.ctx, c.Name) }
