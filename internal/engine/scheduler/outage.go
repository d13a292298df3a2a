package scheduler

import (
	"net"
	"net/http"
	"os"
	"slices"
	"syscall"
	"time"
)

// clusterOutage is how long the search makes a further cluster unreachable.
const clusterOutage = 30 * time.Second

// An outage is a time in which the controllers cannot reach a further cluster. Steps still can,
// and its built-in controllers go on.
type outage struct {
	// since is when the scenario disconnected the cluster. It is zero if it has not, or has healed.
	since time.Time
	// until is the end of an outage that the search has made.
	until time.Time
}

func (o outage) scripted() bool { return !o.since.IsZero() }
func (o outage) lasts() bool    { return o.scripted() || time.Now().Before(o.until) }

// unreachable reports whether the controllers cannot reach c now. It must be called without the run's mutex.
func (r *run) unreachable(c *cluster) (is bool) {
	if c.name != "" {
		r.locked(func() { is = c.outage.lasts() })
	}
	return is
}

// unreliable is the network between the controllers and a further cluster.
type unreliable struct {
	run     *run
	cluster *cluster
	next    http.RoundTripper
}

func (u unreliable) RoundTrip(req *http.Request) (*http.Response, error) {
	if !u.run.unreachable(u.cluster) {
		return u.next.RoundTrip(req)
	}
	if req.Body != nil {
		req.Body.Close()
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
}

func (e env) Disconnect(name string) error {
	c, err := e.r.named(name)
	if err != nil {
		return err
	}
	e.r.locked(func() {
		if !c.outage.scripted() {
			c.outage.since = time.Now()
		}
	})
	return nil
}

// disconnected reports whether the scenario keeps some cluster out of reach.
func (c *common) disconnected() bool {
	return slices.ContainsFunc(c.further, func(further *cluster) bool { return further.outage.scripted() })
}

// inOutage reports whether the search keeps some cluster out of reach.
func (c *common) inOutage() bool {
	return slices.ContainsFunc(c.further, func(further *cluster) bool { return time.Now().Before(further.outage.until) })
}

// reconnect ends the scenario's outages.
func (ck *clock) reconnect() {
	for _, c := range ck.further {
		if c.outage.scripted() {
			ck.awaitInformers(c.outage.since, time.Now())
			c.outage.since = time.Time{}
		}
	}
}

// cutOff begins an outage of the search's.
func (ck *clock) cutOff(c *cluster) {
	c.outage.until = time.Now().Add(clusterOutage)
	ck.awaitInformers(time.Now(), c.outage.until)
}

// awaitInformers keeps the next rest away until each informer has tried again after an outage.
// Its pauses double from under a second, and jitter may double them again.
func (ck *clock) awaitInformers(began, ended time.Time) {
	pause := min(2*ended.Sub(began), informerBackOff) + 2*time.Second
	ck.advanceTo = later(ck.advanceTo, ended.Add(pause))
	ck.noteActivity()
}
