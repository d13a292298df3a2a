package bubble

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

const crashVariable = "SEATRIAL_TEST_CRASH"

func inRun(f func()) { _ = Run(options(), func(*Bubble) { f() }) }

// The ends of a process, each with what Seatrial must add. A function announces the line that the account must name.
var crashes = map[string]struct {
	says string
	end  func(blame func(string))
}{
	"context of an earlier run": {"belongs to an earlier run", func(blame func(string)) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		inRun(func() { ctx.Done() })
		blame(nextLine())
		inRun(func() { <-ctx.Done() })
	}},
	"channel of a run": {"runs outside the simulation", func(blame func(string)) {
		var c chan int
		inRun(func() { c = make(chan int) })
		blame(nextLine())
		close(c)
	}},
	"connection from before the run": {"CloseIdleConnections", func(blame func(string)) {
		server := httptest.NewServer(http.NotFoundHandler())
		response, _ := server.Client().Get(server.URL)
		_, _ = io.Copy(io.Discard, response.Body)
		blame(nextLine())
		_ = Run(options(), func(*Bubble) { _, _ = server.Client().Get(server.URL) })
	}},
	"panic in a run": {"ended during this run: the test's run", func(func(string)) {
		inRun(func() {
			go panic("oops")
			<-make(chan int)
		})
	}},
	"misused mutex in a run": {"ended during this run", func(func(string)) { inRun(new(sync.RWMutex).Unlock) }},
	"panic after a run":      {"", func(func(string)) { inRun(func() {}); panic("oops") }},
	"exit in a run":          {"", func(func(string)) { inRun(func() { os.Exit(3) }) }},
}

func TestFatalErrorsAreExplained(t *testing.T) {
	if name := os.Getenv(crashVariable); name != "" {
		crashes[name].end(func(site string) { _, _ = os.Stdout.WriteString(site + "\n") })
		return
	}
	for name, c := range crashes {
		t.Run(name, func(t *testing.T) {
			cmd := exec.Command(os.Args[0], "-test.run=^TestFatalErrorsAreExplained$")
			cmd.Env = append(os.Environ(), crashVariable+"="+name)
			var stderr strings.Builder
			cmd.Stderr = &stderr
			site, err := cmd.Output()
			_, account, _ := strings.Cut(stderr.String(), "\nseatrial: ")
			if c.says == "" {
				site = nil
			}
			if err == nil || (account == "") != (c.says == "") || !strings.Contains(account, c.says) ||
				!strings.Contains(account, strings.TrimSpace(string(site))) {
				t.Errorf("want a failure and an account with %q and %q, got %v and:\n%s", c.says, site, err, &stderr)
			}
		})
	}
}

func TestMain(m *testing.M) {
	if sameCode(utilruntime.ErrorHandlers[0], silentInRuns(nil)) || routed[mathGenerator] != nil {
		panic("importing the package has changed a global")
	}
	os.Exit(m.Run())
}
