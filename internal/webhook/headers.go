package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	headerName  = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	headerValue = regexp.MustCompile(`^([!-~]([\t -~]*[!-~])?)?$`)
)

// ownHeaders are those that a Client sets, and those with which HTTP frames and routes a request.
var ownHeaders = strings.Fields(`Content-Type User-Agent Idempotency-Key Webhook-Id Webhook-Timestamp Webhook-Signature
	Accept-Encoding Connection Content-Encoding Content-Length Expect Host Keep-Alive Proxy-Connection Te Trailer
	Transfer-Encoding Upgrade`)

// CheckHeader refuses a header that a Target cannot have. The error never shows the value.
// Nor does it show an invalid name, which may be a whole header line with its secret.
func CheckHeader(name, value string) error {
	switch {
	case !headerName.MatchString(name):
		return errors.New("has a name that is not valid: use letters, digits and hyphens, with no colon or space")
	case slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)):
		return fmt.Errorf("cannot have %s, which Errata or HTTP itself sets", name)
	case !headerValue.MatchString(value):
		return fmt.Errorf("has a value for %s that is not valid: use printable ASCII, with no space at either end", name)
	}
	return nil
}

// MaxRetryAfter is the longest pause that a receiver can ask for.
const MaxRetryAfter = time.Hour

// retryAfter returns the pause that an answer asks for, or 0. A date is measured from the
// answer's own Date, if it has one, so that the two clocks need not agree.
func retryAfter(answer http.Header, now time.Time) time.Duration {
	asked := answer.Get("Retry-After")
	seconds, err := strconv.ParseUint(asked, 10, 32) // A number that is too large reads as the largest.
	if !errors.Is(err, strconv.ErrSyntax) {
		return min(time.Duration(seconds)*time.Second, MaxRetryAfter)
	}
	until, err := http.ParseTime(asked)
	if err != nil {
		return 0
	}
	sent, err := http.ParseTime(answer.Get("Date"))
	if err != nil {
		sent = now
	}
	return min(max(until.Sub(sent), 0), MaxRetryAfter)
}
