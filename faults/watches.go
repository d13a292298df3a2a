package faults

import (
	"time"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

// WatchLag delivers watch events d late, and still in order.
//
// Like CloseWatch and ExpireWatch it acts on the events of a watch, whenever that
// was opened: the selector sees each event's object, and Nth and Times count events.
// Other faults on [Watch] act on opening one.
func (s Selector) WatchLag(d time.Duration) Rule {
	return s.inject(inject.Fault{Kind: inject.WatchLag, Delay: d})
}

// CloseWatch ends a watch in place of an event. An informer resumes where it was.
func (s Selector) CloseWatch() Rule { return s.inject(inject.Fault{Kind: inject.WatchClosed}) }

// ExpireWatch ends a watch with a 410 error in place of an event. An informer
// lists again, and never sees the steps in between.
func (s Selector) ExpireWatch() Rule { return s.inject(inject.Fault{Kind: inject.WatchExpired}) }
