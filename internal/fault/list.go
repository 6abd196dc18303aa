package fault

import (
	"fmt"
	"strings"
)

const maxListed = 20

// QuoteList returns a user's names for use in a detail. It quotes the first ones, and counts the rest.
func QuoteList(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxListed)] {
		quoted = append(quoted, Quote(name))
	}
	list := strings.Join(quoted, ", ")
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", list, len(names)-maxListed)
	}
	return list
}
