// Package differential sends the same requests to the in-memory cluster and to
// a real control plane, and compares the answers. It holds only tests.
//
// # Named cases
//
// Each testdata/NAME.cases holds scripts, and NAME.answers what the real server
// said to them. A plain "go test" compares the in-memory cluster with the
// recorded answers. With the build tag "real" the recordings are themselves
// checked against a real control plane, or rewritten if -record is given.
//
// A case starts with "== NAME", runs in a namespace of its own, and has one
// request a line:
//
//	[~]VERB RESOURCE[/NAME[/SUBRESOURCE]][?QUERY] [YAML]
//
// RESOURCE is a key of testdata/resources.yaml, which gives its path and a
// small valid object. A leading ~ compares only the code and the reason of an
// error, where its wording depends on the release. A leading "quietly"
// compares only the code, where controllers race with the request, and a
// leading "as USER" impersonates. The verbs are:
//
//	create     POST the small object, with YAML merged over it
//	replace    PUT the same
//	put        PUT the stored object, with YAML merged over it
//	post       POST YAML as it is
//	merge, strategic, json, apply
//	           PATCH; apply adds the kind and the name
//	get, table, metadata
//	           GET, plain or in another form
//	binary     GET, accepting only protobuf
//	delete     DELETE, with YAML as the options
//	watch      every event since the case began, for a second, which also
//	           lets the real server's caches catch up
//	until      wait for the stored object or list to contain YAML
//	gone       wait for the object not to exist
//	raw        send "METHOD CONTENT-TYPE TEXT"
//
// A line may use $ns, $uid(NAME), $rv(NAME) for the last resourceVersion seen,
// $rv1(NAME) for the first, $owner(NAME) and $blocker(NAME) for owner references,
// $fill(N) for N letters, and from the last list $continue, $listrv and $first,
// the name of its first item.
//
// An answer is recorded as its status code and the merge patch that leads to
// it from the previous answer about that object, or from what was sent. Values
// that differ from run to run are replaced by placeholders.
//
// # Random cases
//
// With the tag "real", seeded sequences of requests and random ownership graphs
// are also tried on both.
package differential
