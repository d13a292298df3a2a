// Package catalog describes the resources that a cluster serves: the built-in
// ones and those of CustomResourceDefinitions.
//
// Descriptions are immutable and shared by every cluster of the process. What
// is costly to derive (schemas, CEL programs, field managers) is derived at
// first use, once.
package catalog
