package scheduler

import (
	"time"

	"github.com/seatrial-dev/seatrial/internal/engine/trace"
)

// maxTasks is how many of the built-in controllers' oldest tasks the strategy chooses among.
const maxTasks = 16

// standTasks proposes the steps that the collector and the workload stand-ins could take.
func (ag *agenda) standTasks(stand func(standingID, func() *action)) {
	ag.standTasksOf(&ag.cluster, "", stand)
	for _, c := range ag.further {
		ag.standTasksOf(c, "@"+c.name, stand) // the name of a built-in controller's action has no space
	}
}

func (ag *agenda) standTasksOf(c *cluster, suffix string, stand func(standingID, func() *action)) {
	if c.tasks == nil {
		return
	}
	tasks := c.tasks.Pending()
	for i, task := range tasks[:min(len(tasks), maxTasks)] {
		stand(standingID{tie: task.Controller + suffix + " " + task.Key}, func() *action {
			e := &trace.Entry{
				Role: trace.Builtin, Actor: task.Controller, Verb: trace.VerbTask, Text: c.qualify(task.Key),
			}
			return &action{
				offer: trace.Offer{
					Point: trace.Point{Name: task.Controller + suffix}, Class: trace.ClassBuiltin, Lane: task.Controller,
				},
				entry: e,
				rank:  uint64(ag.turn*maxTasks + i),
				take: func(trace.Move) {
					// It gets a goroutine because a webhook on its path may park at a gate.
					ag.busy.Add(1)
					go func() {
						defer ag.done()
						if err := c.tasks.Run(withCause(ag.ctx, e, nil), task); err != nil {
							ag.locked(func() { e.Failure = err.Error() })
						}
					}()
				},
			}
		})
	}
}

// appendDueTasks adds the moment of a cluster's next timed task, if that comes before the rest.
func (ck *clock) appendDueTasks(moments []time.Time, c *cluster) []time.Time {
	if c.tasks != nil {
		if due, ok := c.tasks.NextDue(); ok && !due.After(ck.deadline) {
			return append(moments, due)
		}
	}
	return moments
}
