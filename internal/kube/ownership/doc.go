// Package ownership knows who owns whom, and what the garbage collector makes
// of it.
//
// A [Graph] links objects by the UIDs in their owner references. It judges each
// reference ([Graph.Judge]), decides the collector's next write ([Graph.Next]),
// predicts what a delete would remove by playing those writes on a copy
// ([Graph.Cascade]), and draws the result ([Graph.Tree]). It makes no API call.
package ownership
