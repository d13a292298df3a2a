//go:build browser

package page_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/seatrial-dev/seatrial/scenarios"
)

// A view is what testdata/reader.html saw: the first five as the page opens, and the others with everything unfolded.
type view struct {
	Findings, OpenHistories, LinksThatLand, Faults, ShortRows int

	AllRows, Actors, Lanes, NarrowestCard, Overflow int
	MarkupAsText, MarkupAsElement                   bool
}

func TestThePageOfALargeOperatorCanBeRead(t *testing.T) {
	const controllers = 20
	result := largeOperator(controllers).Evaluate(t.Context(), scenarios.Once)
	if len(result.Findings) != controllers {
		t.Fatalf("got %d findings, want %d:\n%s", len(result.Findings), controllers, result.Text)
	}
	if dir := os.Getenv("SEATRIAL_PAGES"); dir != "" {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, t.Name()+".html"), result.Page, 0o644)).To(Succeed())
	}
	for _, width := range []int{700, 1400} {
		t.Run(fmt.Sprint(width, " pixels"), func(t *testing.T) {
			g, v := NewWithT(t), look(t, result.Page, width)
			t.Logf("%+v", v)
			g.Expect(v.Findings).To(Equal(controllers), "headings")
			g.Expect(v.LinksThatLand).To(Equal(controllers), "links from the list to their findings")
			g.Expect(v.OpenHistories).To(Equal(3), "histories that are open at first")
			g.Expect(v.Faults).To(Equal(1), "marked faults")
			g.Expect(v.AllRows).To(BeNumerically(">", v.ShortRows), "rows after a click on Show every action")
			g.Expect(v.Actors).To(BeNumerically(">", controllers), "actors")
			g.Expect(v.Lanes).To(Equal(v.Actors), "lanes")
			g.Expect(v.NarrowestCard).To(BeNumerically(">", width/3), "the width of the narrowest action")
			g.Expect(v.Overflow).To(BeZero(), "pixels that need sideways scrolling")
			g.Expect(v.MarkupAsText).To(BeTrue(), "the user's markup shows as text")
			g.Expect(v.MarkupAsElement).To(BeFalse(), "the user's markup became an element")
		})
	}
}

// look opens the page in the browser that CHROMIUM names, in a frame of that width.
func look(t *testing.T, page []byte, width int) (v view) {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir("testdata")))
	mux.HandleFunc("/report", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) })
	server := httptest.NewServer(mux)
	defer server.Close()

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom",
	}
	if os.Geteuid() == 0 { // Chromium does not start as root otherwise
		args = append(args, "--no-sandbox")
	}
	url := fmt.Sprintf("%s/reader.html?width=%d", server.URL, width)
	browser := exec.CommandContext(t.Context(), cmp.Or(os.Getenv("CHROMIUM"), "chromium"), append(args, url)...)
	var log strings.Builder
	browser.Stderr = &log
	dom, err := browser.Output()
	if err != nil {
		t.Fatalf("running the browser, which CHROMIUM can name: %v\n%s", err, &log)
	}
	body := regexp.MustCompile(`<body>(\{.*\})\s*</body>`).FindSubmatch(dom)
	if body == nil {
		t.Fatalf("the reader did not finish:\n%s\n%s", dom, &log)
	}
	if err := json.Unmarshal(body[1], &v); err != nil {
		t.Fatal(err)
	}
	return v
}
