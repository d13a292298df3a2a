package scheduler

import "github.com/seatrial-dev/seatrial/internal/engine/trace"

// maxTasks is how many of the built-in controllers' oldest tasks the strategy chooses among.
const maxTasks = 16

// standTasks proposes the steps that the collector and the workload stand-ins could take.
func (ag *agenda) standTasks(stand func(standingID, func() *action)) {
	if ag.cluster.tasks == nil {
		return
	}
	tasks := ag.cluster.tasks.Pending()
	for i, task := range tasks[:min(len(tasks), maxTasks)] {
		stand(standingID{tie: task.Controller + " " + task.Key}, func() *action {
			e := &trace.Entry{Role: trace.Builtin, Actor: task.Controller, Verb: trace.VerbTask, Text: task.Key}
			return &action{
				offer: trace.Offer{Point: trace.Point{Name: task.Controller}, Class: trace.ClassBuiltin, Lane: task.Controller},
				entry: e,
				rank:  uint64(ag.turn*maxTasks + i),
				take: func(trace.Move) {
					// It gets a goroutine because a webhook on its path may park at a gate.
					ag.busy.Add(1)
					go func() {
						defer ag.done()
						if err := ag.cluster.tasks.Run(withCause(ag.ctx, e, nil), task); err != nil {
							ag.locked(func() { e.Failure = err.Error() })
						}
					}()
				},
			}
		})
	}
}
