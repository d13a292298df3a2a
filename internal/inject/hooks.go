package inject

import (
	"context"
	"sync"
	"time"
)

// Gate holds calls until it is released.
type Gate struct {
	reached, released chan struct{}
	reach, release    func()
}

// NewGate returns a closed gate.
func NewGate() *Gate {
	g := &Gate{reached: make(chan struct{}), released: make(chan struct{})}
	g.reach = sync.OnceFunc(func() { close(g.reached) })
	g.release = sync.OnceFunc(func() { close(g.released) })
	return g
}

// Reached is closed once a call has arrived at the gate.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

// Release lets the held calls, and all later ones, go on.
func (g *Gate) Release() { g.release() }

func hold(ctx context.Context, f Fault, p *passage, next func() error) error {
	f.Gate.reach()
	if err := wait(ctx, p, f.Gate.released); err != nil {
		return err
	}
	return next()
}

func delay(ctx context.Context, f Fault, p *passage, next func() error) error {
	timer := time.NewTimer(f.Delay)
	defer timer.Stop()
	if err := wait(ctx, p, timer.C); err != nil {
		return err
	}
	return next()
}

// exemptKey marks the context of a hook, whose own calls get no faults. A hook
// that repeats the call it was run for would otherwise never end.
type exemptKey struct{}

func exempt(ctx context.Context) context.Context { return context.WithValue(ctx, exemptKey{}, true) }

func runBefore(ctx context.Context, f Fault, p *passage, next func() error) error {
	f.Func(exempt(ctx), p.request())
	return next()
}

func runAfter(ctx context.Context, f Fault, p *passage, next func() error) error {
	req := p.request() // before the reply overwrites the caller's object
	err := next()
	f.Func(exempt(ctx), req)
	return err
}

func pass(_ context.Context, _ Fault, _ *passage, next func() error) error { return next() }
