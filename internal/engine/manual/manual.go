// Package manual holds the sentences by which messages point to Seatrial's manual.
// It imports nothing, so that the monitor of crashes can use it too.
package manual

// SeeTroubleshooting follows each message that leaves a scenario without a verdict.
const SeeTroubleshooting = "For the cause and the cure, see docs/troubleshooting.md in Seatrial's repository."
