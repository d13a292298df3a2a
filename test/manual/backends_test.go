package manual_test

import _ "github.com/seatrial-dev/seatrial/fixtures/envtest"
