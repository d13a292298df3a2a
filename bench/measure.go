package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"
)

const (
	rounds    = 7
	roundTime = 60 * time.Millisecond
)

var epoch = time.Now()

// clock returns the time that has passed or, under -cpu, been used.
func clock() time.Duration {
	if *byCPU {
		used, _ := cpuTime() // run has checked that it works
		return used
	}
	return time.Since(epoch)
}

// An operation is timed call by call. i counts its calls from zero.
type operation func(i int) error

// measure returns the time that a call of each operation takes: the median of
// several rounds. The operations take turns, so that other load hits them alike.
// A nil operation takes zero.
func measure(operations ...operation) ([]time.Duration, error) {
	samples, calls := make([][]time.Duration, len(operations)), make([]int, len(operations))
	for round := -1; round < rounds; round++ { // the first round warms up
		for k, op := range operations {
			if op == nil {
				continue
			}
			runtime.GC() // so that nobody pays for the garbage of the one before
			n, start, began := 0, clock(), time.Now()
			for ; n == 0 || time.Since(began) < roundTime; n++ {
				if err := op(calls[k] + n); err != nil {
					return nil, err
				}
			}
			if calls[k] += n; round >= 0 {
				samples[k] = append(samples[k], (clock()-start)/time.Duration(n))
			}
		}
	}
	medians := make([]time.Duration, len(operations))
	for k := range samples {
		medians[k] = median(samples[k])
	}
	return medians, nil
}

func median(samples []time.Duration) time.Duration {
	if len(samples) == 0 {
		return 0
	}
	slices.Sort(samples)
	return samples[len(samples)/2]
}

func micros(d time.Duration) string {
	switch us := float64(d) / float64(time.Microsecond); {
	case d == 0:
		return "-"
	case us < 100:
		return fmt.Sprintf("%.1f", us)
	default:
		return fmt.Sprintf("%.0f", us)
	}
}

// ratio says how many times as fast as a peer ours is.
func ratio(ours, peer time.Duration, name string) string {
	if ours == 0 || peer == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1fx %s", float64(peer)/float64(ours), name)
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
