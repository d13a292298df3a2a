package tracker

import (
	"errors"

	"github.com/seatrial-dev/seatrial/keeper/internal/object"
	"github.com/seatrial-dev/seatrial/keeper/internal/record"
)

var (
	// ErrForeign refuses an object that belongs to another owner.
	ErrForeign = errors.New("it belongs to another owner")
	// ErrUnowned refuses an object that exists and has no owner.
	ErrUnowned = errors.New("it exists and has no owner; a take-over policy would adopt it")
	// ErrDenied refuses an object that fails admission.
	ErrDenied = errors.New("not admitted")
	// ErrEmpty refuses a complete dispatch of nothing, which would remove objects.
	ErrEmpty = errors.New("nothing is declared, so nothing is removed; use AllowEmpty if that is meant")
	// ErrWaiting reports an object that cannot be written yet, because its
	// predecessor is terminating, its kind is not served or an earlier wave is not
	// ready. It is retriable, in the sense of package retry.
	ErrWaiting = errors.New("waiting")
	// ErrCycle reports components that depend on each other.
	ErrCycle = errors.New("dependency cycle")
	// ErrStaleOwner refuses an owner or a version name that a newer one has
	// overtaken, and a dispatch for an owner that is terminating.
	ErrStaleOwner = object.ErrStaleOwner
	// ErrDamaged reports a record that cannot be read.
	ErrDamaged = record.ErrDamaged
	// ErrUnknownFormat reports a record written by a later release.
	ErrUnknownFormat = record.ErrUnknownFormat
)
