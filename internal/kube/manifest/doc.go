// Package manifest reads Kubernetes objects from YAML and JSON, as people keep them.
//
// A file may hold several documents, empty ones and List kinds, with any line
// ending and a byte-order mark. A folder gives its .yaml, .yml and .json files
// in name order and, as with kubectl, not those of its subfolders. Hidden files
// and kustomize's own configuration are passed over.
//
// Input past [MaxFileSize], [MaxDepth] or a million lines and list items is
// refused. Every error names the file, the document and the cause.
package manifest
