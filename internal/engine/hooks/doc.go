// Package hooks is all that knows the insides of controller-runtime's controllers.
//
// A controller has no way to let others schedule it, so this package sets three of its exported
// fields, whose type lies in an internal package: the reconciler, the maker of its queue, and the maker
// of its loggers. [Check] makes sure that those are still there, so that a version in which they have
// changed gives an error, and never a search that quietly does less.
package hooks
