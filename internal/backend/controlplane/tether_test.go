//go:build real && unix

package controlplane

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const childVariable = "CONTROLPLANE_TEST_CHILD"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	p, err := Start()
	if err == nil {
		err = p.RunControllers(context.Background())
	}
	if err != nil {
		panic(err)
	}
	fmt.Println(p.Dir)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	child := exec.Command(os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), childVariable+"=1"), os.Stderr
	stdin, _ := child.StdinPipe()
	stdout, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal("the control plane did not start:", err)
	}
	dir := strings.TrimSpace(line)
	processes := func() (found string) {
		out, err := exec.Command("ps", "-Aww", "-o", "args=").Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(out)) {
			if strings.Contains(line, dir) {
				found += line
			}
		}
		return found
	}
	for _, name := range []string{etcd, apiServer, controllerManager} {
		if !strings.Contains(processes(), name) {
			t.Fatalf("%s is not running:\n%s", name, processes())
		}
	}

	if err := child.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = child.Wait()
	err = wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond,
		time.Minute, true, func(context.Context) (bool, error) {
			_, err := os.Stat(dir)
			return os.IsNotExist(err) && processes() == "", nil
		})
	if err != nil {
		t.Errorf("%s or these processes remain:\n%s", dir, processes())
	}
}
