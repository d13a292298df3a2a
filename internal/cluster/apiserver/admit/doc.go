// Package admit runs a cluster's admission webhooks and validating admission
// policies, stands in for admission plugins such as those of quotas and Pod
// security, and calls the conversion webhooks of its custom resources.
//
// Webhooks are called one at a time on the caller's goroutine, in the order of
// their configurations' names, so the same request always meets them in the same order.
package admit
