package conform

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	"k8s.io/client-go/rest"

	"github.com/seatrial-dev/seatrial/internal/cli/operator"
)

// withEarlier returns the subject for an operator and for the job's earlier version of it.
// If it fails, it closes the operator.
func (j Job) withEarlier(op *operator.Operator, options operator.Options) (_ Subject, err error) {
	subject, host := Subject{Start: op.Start, Webhooks: op.Webhooks(), Close: op.Close}, op
	switch _, missing := exec.LookPath(j.Earlier); {
	case j.Earlier == "" && j.Overlap == 0:
		return subject, nil
	case missing != nil:
		err = fmt.Errorf("--upgrade-from needs the binary of an earlier version: %w", missing)
	case j.Overlap != 0 && subject.Webhooks != nil:
		err = errors.New("two versions that serve webhooks cannot run at once, so leave out --upgrade-overlap")
	case j.Overlap != 0: // an Operator has one life at a time
		if host, err = operator.New(options); err == nil {
			subject.Close = func() { op.Close(); host.Close() }
		}
	}
	if err != nil {
		op.Close()
		return Subject{}, err
	}
	subject.Earlier = func(ctx context.Context, config *rest.Config) error { return host.StartAs(ctx, config, j.Earlier) }
	return subject, nil
}
