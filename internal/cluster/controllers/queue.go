package controllers

import (
	"cmp"
	"container/list"
	"context"
	"slices"
	"time"
)

// A Task is one controller's interest in one object.
type Task struct {
	Controller string // such as "collector"
	Key        string // such as "Deployment default/web"
}

type work func(context.Context) error

type entry struct {
	task Task
	work work
	due  time.Time
}

// queue holds each task at most once as ready, first in first out, and at most
// once as delayed.
type queue struct {
	order    list.List // of *entry
	ready    map[Task]*list.Element
	delayed  map[Task]*entry
	earliest time.Time // no delayed task is due before
}

func (q *queue) add(task Task, w work) {
	if el, ok := q.ready[task]; ok {
		el.Value.(*entry).work = w
		return
	}
	q.ready[task] = q.order.PushBack(&entry{task: task, work: w})
}

func (q *queue) addAt(task Task, w work, due time.Time) {
	if e, ok := q.delayed[task]; ok && e.due.Before(due) {
		due = e.due
	}
	if len(q.delayed) == 0 || due.Before(q.earliest) {
		q.earliest = due
	}
	q.delayed[task] = &entry{task: task, work: w, due: due}
}

// take removes a task, whose work must ask again for any delay it still needs.
func (q *queue) take(task Task) (work, bool) {
	el, ok := q.ready[task]
	if !ok {
		return nil, false
	}
	delete(q.ready, task)
	delete(q.delayed, task)
	return q.order.Remove(el).(*entry).work, true
}

// drop forgets a task, ready or delayed.
func (q *queue) drop(task Task) {
	q.take(task)
	delete(q.delayed, task)
}

// promote makes ready the delayed tasks that are due.
func (q *queue) promote(now time.Time) {
	if len(q.delayed) == 0 || now.Before(q.earliest) {
		return
	}
	var due []*entry
	for task, e := range q.delayed {
		if !now.Before(e.due) {
			due = append(due, e)
			delete(q.delayed, task)
		}
	}
	q.earliest, _ = q.nextDue()
	slices.SortFunc(due, func(a, b *entry) int {
		return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.task.Controller, b.task.Controller),
			cmp.Compare(a.task.Key, b.task.Key))
	})
	for _, e := range due {
		if _, ok := q.ready[e.task]; !ok {
			q.add(e.task, e.work)
		}
	}
}

func (q *queue) nextDue() (due time.Time, ok bool) {
	for _, e := range q.delayed {
		if !ok || e.due.Before(due) {
			due, ok = e.due, true
		}
	}
	return due, ok
}
