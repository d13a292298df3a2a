// Package controllers stands in for the controllers of a real cluster.
//
// A [Set] always runs the garbage collector, namespace deletion and the release
// of volume protection finalizers. With [Options.Workloads] it also plays the
// workload controllers, the scheduler and the kubelet.
//
// The controllers are written against a client, so they work on the in-memory
// server and on a real one. They start no goroutine: [Set.Observe] tells them
// of changes, and either [Set.Serve] runs their tasks as they fall due, or a
// scheduler picks among [Set.Pending] and calls [Set.Run].
package controllers
