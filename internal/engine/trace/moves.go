package trace

import "time"

// MaxDelay bounds a timed delay. Controllers may rightly assume that a cache
// catches up within minutes, so longer lags would report histories nobody fixes.
const MaxDelay = 70 * time.Second

// A Move is what a choice does to its action.
type Move string

// The moves. Their names are part of the replay format.
const (
	Delay           Move = "delay"
	LateReply       Move = "late-reply"
	LateHandler     Move = "late-handler"
	CloseWatch      Move = "close-watch"
	ExpireWatch     Move = "expire-watch"
	NextStep        Move = "next-step"
	Conflict        Move = "conflict"
	ServerError     Move = "server-error"
	Timeout         Move = "timeout"
	ConnectionReset Move = "connection-reset"
	Deadline        Move = "deadline"
	Throttled       Move = "throttled"
	Unavailable     Move = "unavailable"
	WebhookDown     Move = "webhook-down"
	Unreachable     Move = "cluster-unreachable"
	LostReply       Move = "timeout-stored"
	SlowLostReply   Move = "timeout-stored-late-reply"
	LateWrite       Move = "timeout-stored-later"
	Crash           Move = "crash"
	CrashAfter      Move = "crash-after"
	Shutdown        Move = "shutdown"
	RestartOlder    Move = "restart-older"
	LoseLease       Move = "lose-lease"
)

// Moves lists every move, likeliest to find a bug first.
var Moves = []Move{
	Delay, CrashAfter, Conflict, LostReply, ServerError, NextStep, ExpireWatch, LoseLease, RestartOlder,
	SlowLostReply, LateReply, LateHandler, LateWrite, Shutdown, Crash,
	ConnectionReset, Timeout, Throttled, Unavailable, Deadline, WebhookDown, CloseWatch, Unreachable,
}

// Basic returns the move of which m is a variant, or m itself. Leaving a move out of a search leaves out its variants.
func (m Move) Basic() Move {
	switch m {
	case LateReply, LateHandler:
		return Delay
	case ConnectionReset, Throttled, Unavailable, WebhookDown, Unreachable:
		return ServerError
	case Deadline:
		return Timeout
	case SlowLostReply:
		return LostReply
	case Shutdown:
		return Crash
	}
	return m
}

// A Family is the moves that a controller must guard against in the same way.
type Family int

// The families.
const (
	// Errors fail a call, and store nothing.
	Errors Family = iota
	// LostReplies fail a call that takes effect all the same.
	LostReplies
	// Lags make something late.
	Lags
	// Crashes end a process, or its leadership.
	Crashes
	// Steps put the user's next step before the rest.
	Steps
)

// Family returns the move's family.
func (m Move) Family() Family {
	switch m.Basic() {
	case LostReply, LateWrite:
		return LostReplies
	case Delay, CloseWatch, ExpireWatch:
		return Lags
	case Crash, CrashAfter, RestartOlder, LoseLease:
		return Crashes
	case NextStep:
		return Steps
	}
	return Errors
}
