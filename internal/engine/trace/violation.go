package trace

import "github.com/seatrial-dev/seatrial/internal/kube/leaves"

// A Check is the name of a rule that runs must keep.
type Check string

// The checks. The last two are the scenario's own.
const (
	NoPanic        Check = "no-panic"
	ValidOwners    Check = "valid-owners"
	CacheUntouched Check = "cache-untouched"
	Finalizes      Check = "finalizes"
	NoLeaks        Check = "no-leaks"
	NoDuplicates   Check = "no-duplicates"
	NoWrongDelete  Check = "no-wrong-delete"
	Converges      Check = "converges"
	SameOutcome    Check = "same-outcome"
	Idempotent     Check = "idempotent"
	Invariant      Check = "invariant"
	Expect         Check = "expect"
)

// Checks lists every check, those that name a cause before those that name a symptom.
var Checks = []Check{
	NoPanic, ValidOwners, CacheUntouched, Invariant, Finalizes, NoLeaks,
	NoDuplicates, NoWrongDelete, Converges, SameOutcome, Idempotent, Expect,
}

// A Violation is one broken check.
type Violation struct {
	Check Check
	// Key is the object at fault. It is zero where there is none.
	Key Key
	// Message completes the line "check NAME failed: ".
	Message string
	// Diffs are the differences from the expected state.
	Diffs []leaves.Difference
	// Entries is the length of the history when the check broke.
	Entries int
	// Fatal marks a violation that leaves nothing to judge, so that no waiver can accept it.
	Fatal bool
}
