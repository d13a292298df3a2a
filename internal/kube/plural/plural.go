// Package plural counts things in English, for messages.
package plural

import (
	"fmt"
	"regexp"
)

// endings are tried in order. A noun with none of them takes an s.
var endings = []struct {
	singular *regexp.Regexp
	plural   string
}{
	{regexp.MustCompile(`(ss|x|z|ch|sh)$`), "${1}es"},
	{regexp.MustCompile(`([^aeiou])y$`), "${1}ies"},
	// The spelling does not tell Endpoints, which is plural already, from Redis, which is not.
	{regexp.MustCompile(`s$`), "s objects"},
}

// Count returns a number with its noun, as in "1 Secret" and "2 NetworkPolicies".
// The noun may be any kind, and may have adjectives before it.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	for _, e := range endings {
		if e.singular.MatchString(noun) {
			return fmt.Sprintf("%d %s", n, e.singular.ReplaceAllString(noun, e.plural))
		}
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
