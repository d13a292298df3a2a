// Package derive writes the stories that the user did not think of, and judges their runs.
//
// It first plays the user's story up to the point where its objects exist, which it calls the sample. From what the
// controller reads and writes there, and from the objects' schemas, it lists further stories. Each is data, so that any
// process can play it and a replay file can hold it.
//
// A story has no assertion. Its run is compared with the sample, or with a control: a story that reaches the same
// end by the plainest way, such as creating an object as it is after an edit. Most differences are intended,
// so only narrow rules fail, and the others advise. What a run shows decides which stories follow from it.
package derive
