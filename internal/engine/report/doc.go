// Package report renders a failure for people, as text and as one HTML page.
//
// Whatever came from the user's objects or code passes through one function on
// its way out, which hides the values of Secrets and escapes control characters.
package report
