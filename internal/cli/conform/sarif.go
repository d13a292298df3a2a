package conform

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/seatrial-dev/seatrial/internal/engine"
)

// The parts of SARIF 2.1.0 that the report uses.
type (
	sarifText struct {
		Text string `json:"text"`
	}
	sarifRule struct {
		ID          string    `json:"id"`
		Description sarifText `json:"shortDescription"`
	}
	sarifResult struct {
		Rule         string            `json:"ruleId"`
		Level        string            `json:"level"`
		Message      sarifText         `json:"message"`
		Locations    []sarifLocation   `json:"locations,omitempty"`
		Fingerprints map[string]string `json:"partialFingerprints"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				Line int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
	sarifNotification struct {
		Level   string    `json:"level"`
		Message sarifText `json:"message"`
	}
	sarifInvocation struct {
		Successful    bool                `json:"executionSuccessful"`
		Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
)

// Sources say where the findings of a report are shown.
type Sources struct {
	// Root is the top folder of the repository.
	Root string
	// Fallback is the file for a finding that has no line there, such as the sample.
	Fallback string
}

// locate returns a finding's file, from the root, and its line. The file is "" if there is none in the repository.
func (s Sources) locate(f engine.Finding) (file string, line int) {
	for i, path := range []string{f.Place.File, s.Fallback} {
		whole, _ := filepath.Abs(path) // Rel refuses what it gives for an error
		if file, err := filepath.Rel(s.Root, whole); path != "" && err == nil && filepath.IsLocal(file) {
			return filepath.ToSlash(file), []int{f.Place.Line, 1}[i]
		}
	}
	return "", 0
}

// SARIF gives the findings for a code host to show on the lines of a pull request.
func (rs Results) SARIF(sources Sources) ([]byte, error) {
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: true}}}
	driver, invocation := &run.Tool.Driver, &run.Invocations[0]
	driver.Name, driver.Rules = "Seatrial", []sarifRule{}
	for _, r := range rs {
		if r.Status == engine.Unjudged || r.Status == notRun {
			invocation.Successful = false
			invocation.Notifications = append(invocation.Notifications,
				sarifNotification{"error", sarifText{sarifEscapes.Replace(r.Name + ": " + r.Brief())}})
		}
	}
	for _, f := range rs.distinct() {
		check := string(f.Check())
		if rule := (sarifRule{check, sarifText{"The operator breaks the check " + check}}); !slices.Contains(
			driver.Rules, rule) {
			driver.Rules = append(driver.Rules, rule)
		}
		identity, err := json.Marshal(f.Causes[0])
		if err != nil {
			return nil, err
		}
		level := "note"
		if f.Fails {
			level = "error"
		}
		result := sarifResult{
			Rule: check, Level: level,
			Message:      sarifText{sarifEscapes.Replace(f.Sentence + "\nTo see it again: " + f.Command)},
			Fingerprints: map[string]string{"cause/v1": fmt.Sprintf("%x", sha256.Sum256(identity))},
		}
		if file, line := sources.locate(f); file != "" {
			var at sarifLocation
			at.Physical.Artifact.URI, at.Physical.Region.Line = (&url.URL{Path: file}).String(), line
			result.Locations = append(result.Locations, at)
		}
		run.Results = append(run.Results, result)
	}
	data, err := json.MarshalIndent(struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}}, "", "  ")
	return append(data, '\n'), err
}

// sarifEscapes keeps text from being read as a link.
var sarifEscapes = strings.NewReplacer("](", `\](`)
