package engine_test

import (
	"flag"
	"os"
	"testing"
)

// The tests on the real clock mostly wait, so more of them run at once than there are processors.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
