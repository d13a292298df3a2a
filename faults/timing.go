package faults

import (
	"context"
	"time"

	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Latency delays a call by d, or until its context ends, and then lets it go on.
func (s Selector) Latency(d time.Duration) Rule {
	return s.inject(inject.Fault{Kind: inject.Latency, Delay: d})
}

// Before runs f just before the call is made. Calls that f makes with the
// context it is given get no faults, except on a fake clientset or through a
// proxy, where no context arrives.
func (s Selector) Before(f func(ctx context.Context, req Request)) Rule {
	return s.inject(inject.Fault{Kind: inject.Before, Func: hook(f)})
}

// After runs f once the call has its result, and before the caller gets it.
// The context is as for Before.
func (s Selector) After(f func(ctx context.Context, req Request)) Rule {
	return s.inject(inject.Fault{Kind: inject.After, Func: hook(f)})
}

// Hold stops a call before it is made, until the gate is released, the call's
// context ends or the test does.
func (s Selector) Hold(gate *Gate) Rule {
	return s.inject(inject.Fault{Kind: inject.Hold, Gate: (*inject.Gate)(gate)})
}

// Gate is where [Selector.Hold] keeps calls waiting.
type Gate inject.Gate

// NewGate returns a gate that holds calls until it is released.
func NewGate() *Gate { return (*Gate)(inject.NewGate()) }

// Reached returns a channel that is closed once a call has arrived at the gate.
func (g *Gate) Reached() <-chan struct{} { return (*inject.Gate)(g).Reached() }

// Release lets the held calls, and all later ones, go on.
func (g *Gate) Release() { (*inject.Gate)(g).Release() }
