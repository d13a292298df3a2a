package edits

import (
	"regexp"
	"slices"
	"strings"
)

// nowhere is the only address that is ever proposed. Nothing can listen on port 0.
const nowhere = "http://127.0.0.1:0"

var (
	urlName     = regexp.MustCompile(`(?i)(url|uri|endpoint|webhook|proxy)s?$`)
	addressName = regexp.MustCompile(
		`(?i:(url|uri|endpoint|webhook|proxy|host|hostname|addr|address|server|broker|domain|dsn|fqdn|` +
			`registry|repo|repository|region|kubeconfig|connection|connectionstring)(s|es)?)$|(^ip|IP|_ip)s?$`)
	addressText = regexp.MustCompile(
		`://|^localhost\b|\b\d+\.\d+\.\d+\.\d+\b|^\[?[\da-f]*::|^[\w.-]+:\d{2,5}$|^([a-z\d-]+\.)+[a-z]{2,}\.?$`)
	addressMeaning = regexp.MustCompile(`^[^.]*\b(URL|URI|hostname|host name|address|DNS name)\b`)
	addressFormats = []string{"uri", "url", "hostname", "ipv4", "ipv6", "cidr", "email"}
)

// IsAddress reports whether a field of that name, or its value, may say where to connect.
func IsAddress(name string, value any) bool {
	text, isText := value.(string)
	return isText && (addressName.MatchString(name) || !isImage(name) && addressText.MatchString(strings.TrimSpace(text)))
}

// wantsAddress reports whether a text field is meant for an address.
func wantsAddress(name string, s *Schema) bool {
	shown := s.Example != nil && IsAddress(name, decode(s.Example.Raw)) ||
		s.Default != nil && IsAddress(name, decode(s.Default.Raw))
	return s.Type == "string" && len(s.Enum) == 0 &&
		(shown || addressName.MatchString(name) || slices.Contains(addressFormats, s.Format) ||
			!isImage(name) && addressMeaning.MatchString(s.Description))
}

// holdsAddress reports whether there is an address anywhere in a value.
func holdsAddress(name string, value any) bool {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			if holdsAddress(key, item) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return holdsAddress(name, item) })
	}
	// An API group only looks like one.
	return IsAddress(name, value) && !strings.HasSuffix(name, "roup") && name != "apiVersion"
}

func isImage(name string) bool { return strings.HasSuffix(strings.ToLower(name), "image") }
