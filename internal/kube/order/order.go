// Package order has what package cmp lacks for sorting.
package order

// FalseFirst compares two conditions as [cmp.Compare] does numbers, with false as the lesser.
func FalseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
