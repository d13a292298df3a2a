package faults

import (
	"time"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Throttled answers 429 with a Retry-After of retryAfter, rounded up to whole
// seconds, or with none if it is zero. Over HTTP, client-go itself waits and
// retries up to ten times when there is one.
func (s Selector) Throttled(retryAfter time.Duration) Rule {
	return s.inject(inject.Fault{Kind: inject.Throttled, Delay: retryAfter})
}

// Unavailable answers 503, for which apierrors.IsServiceUnavailable is true.
func (s Selector) Unavailable() Rule { return s.inject(inject.Fault{Kind: inject.Unavailable}) }

// Forbidden answers 403, as for a missing RBAC rule.
func (s Selector) Forbidden() Rule { return s.inject(inject.Fault{Kind: inject.Forbidden}) }

// QuotaExceeded refuses a create, update, patch or apply with the 403 of a ResourceQuota.
func (s Selector) QuotaExceeded() Rule { return s.inject(inject.Fault{Kind: inject.QuotaExceeded}) }

// WebhookDown refuses a write with the 500 of an admission webhook that cannot be reached.
func (s Selector) WebhookDown() Rule { return s.inject(inject.Fault{Kind: inject.WebhookDown}) }
