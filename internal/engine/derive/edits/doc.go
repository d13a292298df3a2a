// Package edits proposes plausible edits of an object, from its CRD's schema or its Go type, and applies them.
//
// It never proposes an address that could be reached, and leaves alone the fields that hold one:
// without its address, a controller might fall back on a real service.
package edits
