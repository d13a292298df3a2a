package retry

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestExpiredWindowsAreFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := windows{length: time.Minute, isOpen: map[identity]bool{}}
		for i := range 1000 {
			w.open(identity{uid: types.UID(fmt.Sprint(i))})
			time.Sleep(time.Second)
		}
		if len(w.isOpen) != 60 || len(w.byAge) != 60 {
			t.Errorf("%d windows are kept, want the 60 that are open", len(w.isOpen))
		}
	})
}
