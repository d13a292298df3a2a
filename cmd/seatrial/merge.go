package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/seatrial-dev/seatrial/internal/engine"
	"github.com/seatrial-dev/seatrial/internal/kube/redact"
)

func newMerge() *cobra.Command {
	return &cobra.Command{
		Use:   "merge FILE...",
		Short: "Join the results of the shards of a search",
		Long: `Read the files that shards wrote into the folder SEATRIAL_RESULTS, and print each
test's findings once, as if one process had made the whole search.

The exit status is 0 if all passed, 1 if a check failed, and 2 if a shard is missing
or has no verdict.`,
		Example: `  SEATRIAL_SHARD=0/2 SEATRIAL_RESULTS=$PWD/results go test ./...
  SEATRIAL_SHARD=1/2 SEATRIAL_RESULTS=$PWD/results go test ./...
  seatrial merge results/*.json`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			searches := map[string][]engine.Shard{}
			for _, file := range files {
				shard, err := engine.ReadShard(file)
				if err != nil {
					return err
				}
				searches[shard.Test] = append(searches[shard.Test], shard)
			}
			var status error
			for _, test := range slices.Sorted(maps.Keys(searches)) {
				merged := engine.Merge(searches[test])
				fmt.Fprintf(cmd.OutOrStdout(), "=== %s: %s\n%s\n\n", redact.Line(test), merged.Status, merged.Text)
				if merged.Status == engine.Failed {
					status = &exitError{checkFailed, nil}
				} else if merged.Status != engine.Passed && status == nil {
					status = &exitError{couldNotRun, nil}
				}
			}
			return status
		},
	}
}
