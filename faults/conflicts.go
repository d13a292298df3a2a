package faults

import (
	"github.com/seatrial-dev/seatrial/internal/inject"
)

// Conflict refuses a write with 409, as if another had come first. Nothing is stored.
func (s Selector) Conflict() Rule { return s.inject(inject.Fault{Kind: inject.Conflict}) }

// CompetingWrite has another writer really move the object's resourceVersion
// just before an update, patch, apply or delete. The call then conflicts only if
// it carries a version, as in production, and a retry succeeds only if it reads
// the object again.
func (s Selector) CompetingWrite() Rule { return s.inject(inject.Fault{Kind: inject.CompetingWrite}) }

// CompetingPatch is like CompetingWrite, with the other writer's change given
// as a JSON merge patch, so that a test can check that the change survives.
func (s Selector) CompetingPatch(patch string) Rule {
	return s.inject(inject.Fault{Kind: inject.CompetingWrite, Patch: patch})
}

// AlreadyExists refuses a create with 409. Nothing is stored.
func (s Selector) AlreadyExists() Rule { return s.inject(inject.Fault{Kind: inject.AlreadyExists}) }

// NotFound answers 404, whatever is stored.
func (s Selector) NotFound() Rule { return s.inject(inject.Fault{Kind: inject.NotFound}) }

// StaleRead answers a get or a list as a cache that has fallen behind would:
// with what the same read gave last time or, for a get, with what was there
// before the last write through this injector. Only what happens after the rule
// is added counts, and a read with no such past is not selected.
func (s Selector) StaleRead() Rule { return s.inject(inject.Fault{Kind: inject.StaleRead}) }
