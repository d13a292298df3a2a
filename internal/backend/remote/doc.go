// Package remote turns a real cluster into a test's cluster. It is all that the
// envtest, kind and existing backends do once they can reach an API server.
//
// A [Host] installs CRDs and loads objects, roles and webhooks for each visit.
// The visit's requests pass a transport that notes what they create, so that
// closing removes exactly that, and that keeps a confined visit away from
// everything else in the cluster.
package remote
