package faults

import (
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Timeout answers 504, for which apierrors.IsTimeout is true. As with each fault
// that leaves the caller in doubt, the write is not stored unless the rule goes
// on with [Rule.Stored] or [Rule.StoredAfter].
func (s Selector) Timeout() Rule { return s.inject(inject.Fault{Kind: inject.Timeout}) }

// EtcdTimeout answers 500 "etcdserver: request timed out". apierrors.IsTimeout
// is false for it, and IsInternalError true.
func (s Selector) EtcdTimeout() Rule { return s.inject(inject.Fault{Kind: inject.EtcdTimeout}) }

// DeadlineExceeded fails as if the client's own deadline had passed, with an
// error that is context.DeadlineExceeded and has no API status. It does not
// wait, except on a proxy: that stays silent until the client gives up, or
// answers 504 after a minute as the API server does.
func (s Selector) DeadlineExceeded() Rule { return s.inject(inject.Fault{Kind: inject.Deadline}) }

// ConnectionReset breaks the connection. Over HTTP, client-go itself retries a
// read that gets it, up to ten times.
func (s Selector) ConnectionReset() Rule { return s.inject(inject.Fault{Kind: inject.ConnectionReset}) }

// ServerError answers 500, for which apierrors.IsInternalError is true.
func (s Selector) ServerError() Rule { return s.inject(inject.Fault{Kind: inject.ServerError}) }

// Error fails the call with err. Over HTTP an API status travels as that status;
// a proxy turns any other error into a 500.
func (s Selector) Error(err error) Rule {
	return s.inject(inject.Fault{Kind: inject.CustomError, Err: err})
}
