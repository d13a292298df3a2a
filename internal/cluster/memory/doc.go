// Package memory assembles an in-memory cluster: the API server, the
// built-in controllers, and the definitions, roles, webhooks and objects that
// it starts with.
//
// It starts nothing and needs no test, so fixtures, the command and the
// scheduler all build their clusters with it and run the controllers their own way.
package memory
