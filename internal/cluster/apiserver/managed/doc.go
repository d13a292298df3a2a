// Package managed works out metadata.managedFields, at once or when first asked.
//
// Field tracking costs several times as much as the rest of a write, and few
// callers read the result. A History therefore only notes who wrote what, and
// replays those writes through the upstream field manager on demand.
package managed
