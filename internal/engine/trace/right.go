package trace

import "strings"

// MarshalText lets a right be the key of a map in JSON.
func (r Right) MarshalText() ([]byte, error) {
	return []byte(r.Verb + " " + r.Group + " " + r.Resource), nil
}

// UnmarshalText reads what MarshalText wrote.
func (r *Right) UnmarshalText(text []byte) error {
	var rest string
	r.Verb, rest, _ = strings.Cut(string(text), " ")
	r.Group, r.Resource, _ = strings.Cut(rest, " ")
	return nil
}
