package tracker_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// FuzzRecord puts any header and document into a record, under a checksum that
// fits. No call may panic, write after finding damage, or delete what the owner
// does not hold.
func FuzzRecord(f *testing.F) {
	const header = `{"record":"NAME","save":1,"parts":1,"sha256":"SUM"}`
	const cover = `{"owner":{"tracker":"keeper","uid":"UID"},"role":"version","generation":2,"sequence":1,"confirmed":true,"entries":[%s]}`
	const entry = `{"kind":"ConfigMap","version":"v1","namespace":"default","name":"%s",%s}`
	for _, entries := range []string{
		fmt.Sprintf(entry, "foreign", `"deleted":true`),
		fmt.Sprintf(entry, "a",
			`"manifest":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"default","name":"a"}}`),
		fmt.Sprintf(entry, "a", `"manifest":[],"number":3,"retention":2,"component":{"name":"c","dependsOn":["c"]}`),
	} {
		f.Add(header, fmt.Sprintf(cover, entries))
	}
	f.Add(`{"record":"NAME","parts":1000000000,"encoding":"zstd","sha256":"SUM"}`, "{")
	f.Fuzz(func(t *testing.T, header, body string) {
		b := newBed(t)
		b.rollOut(cm("a"))
		b.Must(b.Admin.Create(b.Ctx, cm("foreign")))
		record := b.records()[0]
		record.Data["body"] = []byte(strings.ReplaceAll(body, "UID", string(b.owner.UID)))
		sum := fmt.Sprintf("%x", sha256.Sum256(record.Data["body"]))
		record.Data["header"] = []byte(strings.NewReplacer("NAME", record.Name, "SUM", sum).Replace(header))
		b.Must(b.Admin.Update(b.Ctx, &record))

		var err error
		if writes := b.Calls(faults.Write, func() { _, err = b.set().Repair(b.Ctx) }); errors.Is(err,
			tracker.ErrDamaged) {
			b.Expect(writes).To(BeEmpty())
		}
		b.Terminate(b.owner)
		_, _ = b.set().Collect(b.Ctx, tracker.CollectOptions{DependentsFirst: true})
		b.Expect(b.names()).To(ContainElement("foreign"))
	})
}
