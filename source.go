// Package seatrial holds the module's own source. The command builds it into a Go operator,
// and so needs neither a published module nor the checkout that it was installed from.
//
// Tests use the packages scenarios, fixtures, faults and matchers, and controllers use keeper.
package seatrial

import "embed"

// Source has the files of the module's libraries.
//
//go:embed go.mod go.sum faults fixtures internal keeper matchers scenarios
var Source embed.FS
