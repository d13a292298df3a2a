package standin

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandLines holds the flags and commands as they were when the operator's packages had been initialised.
type commandLines struct {
	flags    []*flag.Flag
	pflags   []*pflag.Flag
	commands map[*cobra.Command]savedCommand
}

type savedCommand struct {
	cobra.Command
	local, persistent []*pflag.Flag
}

func saveCommandLines() *commandLines {
	c := &commandLines{pflags: flagsOf(pflag.CommandLine), commands: map[*cobra.Command]savedCommand{}}
	flag.VisitAll(func(f *flag.Flag) { c.flags = append(c.flags, f) })
	for _, variable := range variables {
		switch v := variable.(type) {
		case **cobra.Command:
			c.save(*v)
		case *cobra.Command:
			c.save(v)
		}
	}
	return c
}

func (c *commandLines) save(cmd *cobra.Command) {
	if _, saved := c.commands[cmd]; cmd == nil || saved {
		return
	}
	children := slices.Clone(cmd.Commands())
	c.commands[cmd] = savedCommand{*cmd, flagsOf(cmd.Flags()), flagsOf(cmd.PersistentFlags())}
	for _, child := range children {
		c.save(child)
	}
}

func flagsOf(set *pflag.FlagSet) (all []*pflag.Flag) {
	set.VisitAll(func(f *pflag.Flag) { all = append(all, f) })
	return all
}

// restore lets main define its flags, and run its commands, as if for the first time.
func (c *commandLines) restore() {
	flag.CommandLine = flag.NewFlagSet(os.Args[0], flag.ContinueOnError)
	flag.CommandLine.Usage = func() {}
	for _, f := range c.flags {
		flag.Var(f.Value, f.Name, f.Usage)
	}
	pflag.CommandLine = pflag.NewFlagSet(os.Args[0], pflag.ContinueOnError)
	addFlags(pflag.CommandLine, c.pflags)
	for cmd, saved := range c.commands {
		*cmd = saved.Command // a command keeps the context of its first run
		cmd.ResetFlags()
		addFlags(cmd.Flags(), saved.local)
		addFlags(cmd.PersistentFlags(), saved.persistent)
	}
}

func addFlags(set *pflag.FlagSet, flags []*pflag.Flag) {
	for _, f := range flags {
		// A list that has been set will be appended to, with the same arguments.
		if list, ok := f.Value.(pflag.SliceValue); ok && f.Changed {
			_ = list.Replace(nil) // nothing is parsed
		}
		f.Changed = false
		set.AddFlag(f)
	}
}

// initTesting gives package testing, whose synctest makes the virtual clock, its flags where the
// operator does not see them.
func initTesting() {
	flag.CommandLine = flag.NewFlagSet("", flag.ContinueOnError)
	testing.Init()
}

// ParseFlags stands in for flag.Parse.
func ParseFlags() {
	if flag.CommandLine.Parse(os.Args[1:]) != nil { // it has printed why
		Exit(2)
	}
}

// ParsePflags stands in for pflag.Parse.
func ParsePflags() {
	if err := pflag.CommandLine.Parse(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		Exit(2)
	}
}

// RunCommand stands in for Run in k8s.io/component-base/cli, which also sets logging up.
func RunCommand(cmd *cobra.Command) int {
	if cmd.Execute() != nil {
		return 1
	}
	return 0
}
