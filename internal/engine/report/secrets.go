package report

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
	"github.com/seatrial-dev/seatrial/internal/kube/leaves"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

// Secrets keeps the values of Secrets out of a report, in two ways. What a reconcile that had a Secret in hand
// wrote or logged is left out, whatever it made of the value. All other text, such as errors, is searched.
type Secrets struct {
	// long holds the values, and the parts of them, that are looked for anywhere.
	// Short ones are hidden only as whole words.
	long  redact.Values
	short map[string]bool
	// public holds the names that the user has written in the clear. Hiding one would only garble the report.
	public map[string]bool
	// holders are the reconciles that read or wrote a Secret, and derived the texts that they put into other objects.
	holders map[*trace.Pass]bool
	derived map[string]bool
}

const (
	// minValue is the length below which a value is not looked for, and minLong that from which it is
	// looked for inside words.
	minValue = 4
	minLong  = 8
)

var (
	words = regexp.MustCompile(`[\pL\pN_-]+`)
	// encoded matches what may be base64, or a part of a URL with escapes in it.
	encoded = regexp.MustCompile(`[^\s"'%]*(%[0-9A-Fa-f]{2}[^\s"'%]*)+|[A-Za-z0-9+/_-]{8,}=*`)
)

// SecretsOf returns what hides every Secret that the runs stored.
func SecretsOf(runs ...*trace.Run) *Secrets {
	s := &Secrets{
		short: map[string]bool{}, public: map[string]bool{}, holders: map[*trace.Pass]bool{}, derived: map[string]bool{},
	}
	runs = slices.DeleteFunc(slices.Clone(runs), func(run *trace.Run) bool { return run == nil })
	values := map[string]bool{}
	for _, run := range runs {
		for _, obj := range run.Initial {
			s.take(obj.Key, obj.Object, true, values)
		}
		for _, e := range run.History {
			s.public[e.Actor], s.public[e.Key.Kind] = true, true
			s.holders[e.Pass] = s.holders[e.Pass] ||
				e.Pass != nil && redact.IsSecret(e.Key.GroupKind()) && (len(e.Seen) > 0 || e.IsWrite())
			for _, c := range e.Changes {
				s.take(c.Key, c.New, e.Role == trace.User, values)
			}
		}
	}
	for value := range values {
		s.remember(value)
	}
	for _, run := range runs {
		for _, e := range run.History {
			for _, c := range e.Changes {
				if s.holders[e.Pass] {
					s.noteDerived(c)
				}
			}
		}
	}
	return s
}

// take notes the values of a Secret, and the names in an object of the user's.
func (s *Secrets) take(key trace.Key, obj client.Object, byUser bool, values map[string]bool) {
	s.public[key.Cluster] = true
	if byUser {
		s.public[key.Namespace], s.public[key.Name] = true, true
	}
	if secret, ok := obj.(*corev1.Secret); ok {
		for _, value := range secret.Data {
			values[string(value)] = true
		}
		values[secret.Annotations[corev1.LastAppliedConfigAnnotation]] = true
	}
}

// remember takes in a value and its parts: each line, what follows the name in a line of settings, and each long word.
func (s *Secrets) remember(value string) {
	parts := []string{value}
	for line := range strings.Lines(value) {
		parts = append(parts, line)
		if i := strings.IndexAny(line, "=:"); i >= 0 {
			parts = append(parts, strings.Trim(line[i+1:], " \t\r\n\"',"))
		}
	}
	for _, word := range words.FindAllString(value, -1) {
		if len(word) >= 2*minLong || len(word) >= minLong && strings.ContainsAny(word, "0123456789") {
			parts = append(parts, word)
		}
	}
	if address, err := url.Parse(strings.TrimSpace(value)); err == nil {
		password, _ := address.User.Password()
		parts = append(parts, password)
	}
	for _, part := range parts {
		switch trimmed := strings.TrimSpace(part); {
		case len(trimmed) < minValue || s.public[trimmed]:
		case len(trimmed) < minLong && words.FindString(trimmed) == trimmed:
			s.short[trimmed] = true
		default:
			s.long.AddText(part)
		}
	}
}

// noteDerived notes the text that a write put into the data of an object.
// Metadata and status are left to the search, since a report would say little without them.
func (s *Secrets) noteDerived(c trace.Change) {
	for _, d := range c.Diffs() {
		text, err := strconv.Unquote(d.Got)
		if err == nil && len(text) >= minLong && !s.public[text] && !leaves.Under(d.Path, "status") &&
			(!leaves.Under(d.Path, "metadata") || leaves.Under(d.Path, "metadata.annotations")) &&
			!strings.HasSuffix(d.Path, ".image") {
			s.derived[d.Got] = true
		}
	}
}

// Hide returns text without the values of Secrets, whether they are plain, quoted, escaped for a
// URL, or in base64 or hex.
func (s *Secrets) Hide(text string) string {
	return s.hidePlain(encoded.ReplaceAllStringFunc(text, func(part string) string {
		if decoded, err := url.PathUnescape(part); err == nil && decoded != part &&
			s.reveals(decoded, strings.ReplaceAll(decoded, "+", " ")) {
			return redact.Hidden
		}
		raw := strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(part)
		if decoded, err := base64.RawStdEncoding.DecodeString(raw); err == nil && s.reveals(string(decoded)) {
			return redact.Hidden
		}
		return part
	}))
}

func (s *Secrets) reveals(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return s.hidePlain(text) != text })
}

func (s *Secrets) hidePlain(text string) string {
	if text = s.long.Text(text); len(s.short) == 0 {
		return text
	}
	return words.ReplaceAllStringFunc(text, func(word string) string {
		if s.short[word] {
			return redact.Hidden
		}
		return word
	})
}

var logMessage = regexp.MustCompile(`"msg"="(?:[^"\\]|\\.)*"`)

// logLine keeps only the message of what was logged with a Secret in hand.
func (s *Secrets) logLine(p *trace.Pass, line string) string {
	if !s.holders[p] {
		return line
	}
	return logMessage.FindString(line) + " (its values are left out, since the reconcile had a Secret in hand)"
}
