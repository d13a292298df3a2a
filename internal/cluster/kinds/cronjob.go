package kinds

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

func cronJobRules() Rules {
	rules := conventional()
	rules.Default = on(func(cron *batchv1.CronJob) {
		spec := &cron.Spec
		fill(&spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		fillPtr(&spec.Suspend, false)
		fillPtr(&spec.SuccessfulJobsHistoryLimit, 3)
		fillPtr(&spec.FailedJobsHistoryLimit, 1)
		defaultJobTemplate(&spec.JobTemplate.Spec)
	})
	rules.Validate = checking((*report).cronJob)
	return rules
}

func (r *report) cronJob(cron *batchv1.CronJob) {
	spec := &cron.Spec
	if at := specPath.Child("schedule"); r.present(at, spec.Schedule) {
		if err := parseSchedule(spec.Schedule); err != nil {
			r.invalid(at, spec.Schedule, err.Error())
		}
	}
	nonNegative(r, specPath.Child("startingDeadlineSeconds"), spec.StartingDeadlineSeconds)
	if zone := spec.TimeZone; zone != nil {
		if _, err := time.LoadLocation(*zone); err != nil {
			r.invalid(specPath.Child("timeZone"), zone, err.Error())
		} else if *zone == "" {
			r.invalid(specPath.Child("timeZone"), zone, "timeZone must be nil or non-empty string")
		}
	}
	oneOf(r, specPath.Child("concurrencyPolicy"), spec.ConcurrencyPolicy, batchv1.AllowConcurrent, batchv1.ForbidConcurrent, batchv1.ReplaceConcurrent)
	at, job := specPath.Child("jobTemplate", "spec"), &spec.JobTemplate.Spec
	r.jobSpec(at, job)
	if job.Selector != nil {
		r.invalid(at.Child("selector"), job.Selector, "`selector` will be auto-generated")
	}
	if ptr.Deref(job.ManualSelector, false) {
		r.add(field.NotSupported(at.Child("manualSelector"), true, []string{"nil", "false"}))
	}
	nonNegative(r, specPath.Child("successfulJobsHistoryLimit"), spec.SuccessfulJobsHistoryLimit)
	nonNegative(r, specPath.Child("failedJobsHistoryLimit"), spec.FailedJobsHistoryLimit)
	// The names of its Jobs add 11 characters, and must fit in a label.
	if len(cron.Name) > 52 {
		r.invalid(metadataPath.Child("name"), cron.Name, "must be no more than 52 characters")
	}
}

// A cronColumn is one of the five fields of a schedule.
type cronColumn struct {
	low, high int
	names     []string // for low, low+1, ...
}

var cronColumns = []cronColumn{
	{low: 0, high: 59},
	{low: 0, high: 23},
	{low: 1, high: 31},
	{low: 1, high: 12, names: strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
	{low: 0, high: 6, names: strings.Fields("sun mon tue wed thu fri sat")},
}

func parseSchedule(schedule string) error {
	if strings.Contains(schedule, "TZ") {
		return errors.New("cannot use TZ or CRON_TZ in schedule, use timeZone field instead")
	}
	if interval, ok := strings.CutPrefix(schedule, "@every "); ok {
		if _, err := time.ParseDuration(interval); err != nil {
			return fmt.Errorf("failed to parse duration %s: %w", schedule, err)
		}
		return nil
	}
	if name, ok := strings.CutPrefix(schedule, "@"); ok {
		if !slices.Contains(strings.Fields("yearly annually monthly weekly daily midnight hourly"), name) {
			return fmt.Errorf("unrecognized descriptor: %s", schedule)
		}
		return nil
	}
	columns := strings.Fields(schedule)
	if len(columns) != len(cronColumns) {
		return fmt.Errorf("expected exactly 5 fields, found %d: %s", len(columns), columns)
	}
	for i, column := range columns {
		for item := range strings.FieldsFuncSeq(column, func(r rune) bool { return r == ',' }) {
			if err := cronColumns[i].parse(item); err != nil {
				return err
			}
		}
	}
	return nil
}

// parse checks one item of the form first[-last][/step].
func (c cronColumn) parse(item string) error {
	span, step, stepped := strings.Cut(item, "/")
	if n, err := strconv.Atoi(step); stepped && (err != nil || n <= 0) {
		return fmt.Errorf("step of range should be a positive number: %s", item)
	}
	if span == "*" || span == "?" {
		return nil
	}
	var bounds []int
	for _, word := range strings.SplitN(span, "-", 2) {
		n, err := strconv.Atoi(word)
		if i := slices.Index(c.names, strings.ToLower(word)); i >= 0 {
			n = c.low + i
		} else if err != nil {
			return fmt.Errorf("failed to parse int from %s: %w", word, err)
		}
		bounds = append(bounds, n)
	}
	switch first, last := bounds[0], bounds[len(bounds)-1]; {
	case first < c.low:
		return fmt.Errorf("beginning of range (%d) below minimum (%d): %s", first, c.low, item)
	case last > c.high:
		return fmt.Errorf("end of range (%d) above maximum (%d): %s", last, c.high, item)
	case first > last:
		return fmt.Errorf("beginning of range (%d) beyond end of range (%d): %s", first, last, item)
	}
	return nil
}
