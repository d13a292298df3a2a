// Package values copies, compares and takes apart the Go structs of API objects, and encodes unstructured ones.
//
// It gives the results of encoding an object and decoding it again without
// doing either: what a type needs is worked out once, and strings are shared.
// Copies and comparisons reach fields by their offsets, since asking reflect
// for each of a Pod's hundred empty fields costs more than all the rest.
// Its tests hold it to the real encodings on random objects of every built-in kind.
package values
