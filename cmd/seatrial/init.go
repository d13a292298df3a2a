package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/seatrial-dev/seatrial/internal/cli/install"
	"github.com/seatrial-dev/seatrial/internal/cli/project"
)

func newInit() *cobra.Command {
	var flags conformFlags
	cmd := &cobra.Command{
		Use:   "init [FOLDER]",
		Short: "Write a starting Go test for the operator in the current folder",
		Long: `Write FOLDER/operator_test.go, a test in which to tell stories of your own. It sets a
manager up as the operator's main does, installs what the operator ships, and explores
the life of a sample. FOLDER is test/seatrial by default. No file is overwritten.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if flags.job.Dir, err = os.MkdirTemp("", "seatrial-"); err != nil {
				return err
			}
			defer os.RemoveAll(flags.job.Dir)
			return flags.writeTest(cmd, append(args, filepath.Join("test", "seatrial"))[0])
		},
	}
	flags.registerProject(cmd.Flags())
	return cmd
}

func (f *conformFlags) writeTest(cmd *cobra.Command, dir string) error {
	file := filepath.Join(dir, "operator_test.go")
	if others, _ := filepath.Glob(filepath.Join(dir, "*.go")); len(others) > 0 {
		return fmt.Errorf("%s has Go files already; name another folder", dir)
	}
	if slices.Contains(f.install.Paths, install.StandardInput) {
		return errors.New("a test cannot read standard input again; give --install a path")
	}
	if _, err := f.survey(cmd.Context(), cmd, true); err != nil {
		return err
	}
	if len(f.install.Paths) == 0 {
		return errors.New("name what the operator ships with --install")
	}
	program, err := project.Load(cmd.Context(), f.main)
	if err != nil {
		return err
	}
	source, left, err := program.WriteTest(project.Starter{
		Manifests: relative(dir, f.install.Paths), Values: relative(dir, f.install.Values),
		Sample:     relative(dir, f.job.Inputs.Objects)[0],
		Deployment: f.install.Deployment, Namespace: f.install.Namespace, SampleNamespace: f.job.Inputs.Namespace,
	})
	if err == nil {
		err = errors.Join(os.MkdirAll(dir, 0o777), os.WriteFile(file, source, 0o666))
	}
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "Wrote %s.\n", file)
	if left > 0 {
		fmt.Fprintln(out, "Some of main's calls use its own variables. Complete those where the test says TODO.")
	}
	fmt.Fprintf(out, "Add github.com/seatrial-dev/seatrial to go.mod, as its README says under Install, "+
		"and then run:\n  go mod tidy && go test %s\n",
		"./"+relative(".", []string{dir})[0])
	return nil
}

// relative returns the paths as they are from dir, with slashes.
func relative(dir string, paths []string) (moved []string) {
	dir, _ = filepath.Abs(dir) // Rel refuses what it gives for an error
	for _, path := range paths {
		whole, _ := filepath.Abs(path)
		if short, err := filepath.Rel(dir, whole); err == nil {
			whole = short
		}
		moved = append(moved, filepath.ToSlash(whole))
	}
	return moved
}
