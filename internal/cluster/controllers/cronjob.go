package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/internal/cluster/kinds"
)

// A cronClock says when CronJobs start Jobs, and what time they take it to be.
type cronClock struct {
	from, until time.Time     // they run after from, up to and including until
	behind      time.Duration // how far their time is behind the real one
	elapsed     time.Duration // how long [Set.RunSchedules] has run them in all
}

// cronEpoch is a Monday that begins a year, so that all usual schedules have just had their turn.
var cronEpoch = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

// RunSchedules lets d pass for the CronJobs, starting now. Their time begins at
// midnight and stands still between calls. If it went on, a cluster would never
// come to rest, and the number of Jobs would depend on when a run began.
// It does nothing under [Set.Serve], where CronJobs go by the real time.
func (s *Set) RunSchedules(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, c := time.Now(), s.cron
	if now.Before(c.until) {
		return
	}
	behind := now.Sub(cronEpoch.Add(c.elapsed))
	behind -= (behind%time.Second + time.Second) % time.Second // The server stores whole seconds.
	s.setCronClock(cronClock{from: now, until: now.Add(d), behind: behind, elapsed: c.elapsed + d})
}

// setCronClock needs s.mu held.
func (s *Set) setCronClock(c cronClock) {
	s.cron = c
	s.wakeEverywhere(cronJobKind, everything)
}

// next returns the first real time after t at which a schedule falls due.
// It is zero if there is none before the clock stops.
func (c cronClock) next(schedule cron.Schedule, zone *time.Location, t time.Time) time.Time {
	if next := schedule.Next(t.Add(-c.behind).In(zone)); !next.IsZero() && !next.Add(c.behind).After(c.until) {
		return next.Add(c.behind)
	}
	return time.Time{}
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

func (s *Set) syncCronJob(ctx context.Context, cronJob *batchv1.CronJob) error {
	var list batchv1.JobList
	if err := s.client.List(ctx, &list, client.InNamespace(cronJob.Namespace)); err != nil {
		return err
	}
	status := *cronJob.Status.DeepCopy()
	var running, completed, failed []*batchv1.Job
	for i := range list.Items {
		switch job := &list.Items[i]; {
		case !metav1.IsControlledBy(job, cronJob):
		case jobCondition(&job.Status, batchv1.JobComplete) != nil:
			completed = append(completed, job)
			if end := job.Status.CompletionTime; status.LastSuccessfulTime == nil ||
				status.LastSuccessfulTime.Before(end) {
				status.LastSuccessfulTime = end
			}
		case jobCondition(&job.Status, batchv1.JobFailed) != nil:
			failed = append(failed, job)
		default:
			running = append(running, job)
		}
	}
	// A Job that somebody else made from the CronJob, as kubectl create job does, never counts as active.
	running = filter(running, func(job *batchv1.Job) bool {
		_, scheduled := job.Annotations[batchv1.CronJobScheduledTimestampAnnotation]
		return scheduled
	})
	status.Active = nil
	for _, job := range running {
		status.Active = append(status.Active, corev1.ObjectReference{
			APIVersion: "batch/v1", Kind: jobKind.Kind, Namespace: job.Namespace, Name: job.Name, UID: job.UID,
		})
	}
	return errors.Join(
		s.trimJobs(ctx, completed, *cronJob.Spec.SuccessfulJobsHistoryLimit),
		s.trimJobs(ctx, failed, *cronJob.Spec.FailedJobsHistoryLimit),
		s.startDueJob(ctx, cronJob, running, &status),
		setStatus(ctx, s, cronJob, &cronJob.Status, status))
}

// trimJobs deletes the oldest of some finished Jobs, down to limit.
func (s *Set) trimJobs(ctx context.Context, jobs []*batchv1.Job, limit int32) error {
	slices.SortStableFunc(jobs, func(a, b *batchv1.Job) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	return s.removeJobs(ctx, jobs[:max(0, len(jobs)-int(limit))])
}

func (s *Set) removeJobs(ctx context.Context, jobs []*batchv1.Job) error {
	for _, job := range jobs {
		err := s.client.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground),
			client.Preconditions{UID: &job.UID})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// startDueJob starts the Job for the latest time that has passed without one, and sets the alarm for the next.
func (s *Set) startDueJob(
	ctx context.Context, cronJob *batchv1.CronJob, running []*batchv1.Job, status *batchv1.CronJobStatus,
) error {
	spec, now := &cronJob.Spec, time.Now()
	schedule, scheduleErr := kinds.ParseSchedule(spec.Schedule)
	zone, zoneErr := time.LoadLocation(ptr.Deref(spec.TimeZone, "UTC"))
	if *spec.Suspend || terminating(cronJob) || scheduleErr != nil || zoneErr != nil {
		return nil // As in Kubernetes, a schedule that cannot be read is not tried again.
	}
	s.mu.Lock()
	clock := s.cron
	s.mu.Unlock()

	var due time.Time
	next := clock.next(schedule, zone,
		latest(clock.from, ptr.Deref(status.LastScheduleTime, cronJob.CreationTimestamp).Time))
	for ; !next.IsZero() && !next.After(now); next = clock.next(schedule, zone, next) {
		due = next
	}
	s.revisit(cronJobKind, cronJob, next)
	tooLate := spec.StartingDeadlineSeconds != nil &&
		now.Sub(due) > time.Duration(*spec.StartingDeadlineSeconds)*time.Second
	if due.IsZero() || tooLate || spec.ConcurrencyPolicy == batchv1.ForbidConcurrent && len(running) > 0 {
		return nil
	}

	job := scheduledJob(cronJob, due)
	if spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent {
		if err := s.removeJobs(ctx,
			filter(running, func(old *batchv1.Job) bool { return old.Name != job.Name })); err != nil {
			return err
		}
	}
	if err := s.client.Create(ctx, job); client.IgnoreAlreadyExists(err) != nil {
		return ignoreClosing(err)
	}
	status.LastScheduleTime = new(metav1.NewTime(due))
	return nil
}

func scheduledJob(cronJob *batchv1.CronJob, due time.Time) *batchv1.Job {
	template, name := cronJob.Spec.JobTemplate.DeepCopy(), fmt.Sprintf("%s-%d", cronJob.Name, due.Unix()/60)
	job := &batchv1.Job{
		ObjectMeta: workload{cronJob, cronJobKind, nil}.childMeta(name, template.Labels), Spec: template.Spec,
	}
	job.Annotations = template.Annotations
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, batchv1.CronJobScheduledTimestampAnnotation, due.Format(time.RFC3339))
	return job
}
