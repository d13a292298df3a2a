package fields_test

import (
	"flag"
	"testing"
)

// TestMain fixes the seed of property tests, unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
