// Package openapi describes a catalog in OpenAPI 2 and 3, for kubectl explain,
// client-side validation and clients that compute patches.
//
// Built-in schemas are derived from the Go types, so they carry types,
// descriptions and merge rules, but no enums, and mark a field as required only where its description does.
package openapi
