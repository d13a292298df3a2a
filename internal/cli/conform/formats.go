package conform

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"encoding/xml"
	"html/template"
	"strings"
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine"
)

// jsonVersion changes only if a field goes or changes its meaning.
const jsonVersion = 1

// JSON gives the results for other programs.
func (rs Results) JSON() ([]byte, error) {
	type jsonCase struct {
		Name    string        `json:"name"`
		Status  engine.Status `json:"status"`
		Checks  []string      `json:"checks,omitempty"`
		Runs    int           `json:"runs"`
		Seconds float64       `json:"seconds"`
		Text    string        `json:"text,omitempty"`
		Notes   []string      `json:"notes,omitempty"`
		Command string        `json:"command,omitempty"`
	}
	doc := struct {
		Version int           `json:"version"`
		Status  engine.Status `json:"status"`
		Cases   []jsonCase    `json:"cases"`
	}{Version: jsonVersion, Status: rs.Status()}
	for _, r := range rs {
		doc.Cases = append(doc.Cases,
			jsonCase{r.Name, r.Status, r.Checks(), r.Runs, seconds(r.Duration), r.Text, r.Notes, r.Command})
	}
	data, err := json.MarshalIndent(doc, "", "  ")
	return append(data, '\n'), err
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     float64     `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    float64       `xml:"time,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Out     string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit gives the results for a CI system. A case that was not run is an error,
// so that the report of a run that was cut short is not green.
func (rs Results) JUnit() ([]byte, error) {
	_, took := rs.total()
	suite := junitSuite{
		Name: "seatrial conform", Tests: len(rs), Time: seconds(took),
		Failures: rs.count(engine.Failed), Errors: rs.count(engine.Unjudged) + rs.count(notRun),
		Skipped: rs.count(engine.Inapplicable),
	}
	for _, r := range rs {
		c := junitCase{
			Name: r.Name, Class: "seatrial.conform", Time: seconds(r.Duration), Out: strings.Join(r.Notes, "\n"),
		}
		switch outcome := (&junitOutcome{r.message(), r.Text}); r.Status {
		case engine.Passed:
			c.Out = strings.TrimSpace(r.Text + "\n" + c.Out)
		case engine.Failed:
			c.Failure = outcome
		case engine.Inapplicable:
			c.Skipped = outcome
		default:
			c.Error = outcome
		}
		suite.Cases = append(suite.Cases, c)
	}
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	return append([]byte(xml.Header), append(data, '\n')...), err
}

//go:embed page.html
var pageSource string

// HTML gives the results as one page that needs no script, file or network,
// with the page of each failure inside it.
func (rs Results) HTML() ([]byte, error) {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = page.Execute(&out, rs)
	return out.Bytes(), err
}
