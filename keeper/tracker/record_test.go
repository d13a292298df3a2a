package tracker_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/seatrial-dev/seatrial/faults"
	"github.com/seatrial-dev/seatrial/keeper/tracker"
)

// bulky returns a ConfigMap of nearly the API's limit, which hardly compresses.
func bulky(name string, seed byte) *corev1.ConfigMap {
	noise := make([]byte, 1000<<10)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(noise)
	obj := cm(name)
	obj.BinaryData = map[string][]byte{"noise": noise}
	return obj
}

func TestALargeRecordSpansSecrets(t *testing.T) {
	for _, compression := range []string{"", "gzip", "zstd"} {
		b := newBed(t)
		b.options.Compression = compression
		b.rollOut(bulky("a", 1))
		b.Expect(b.records()).To(HaveLen(2))
		b.Expect(b.records()).To(
			HaveEach(HaveField("Data", HaveKeyWithValue("body",
				WithTransform(func(body []byte) int { return len(body) }, BeNumerically("<=", 768<<10))))))
		b.Must(b.Admin.Delete(b.Ctx, cm("a")))
		b.options.Compression = "" // whatever was written can be read
		b.repair()
		b.Expect(b.names()).To(HaveExactElements("a"))
		b.Expect(b.end()).To(BeTrue())
		b.Expect(b.records()).To(BeEmpty())
	}
}

func TestACrashAtAnyWriteOfALargeRecordLosesNothing(t *testing.T) {
	first, second := bulky("a", 1), cm("b")
	for n, crashed := 1, true; crashed; n++ {
		b := newBed(t)
		b.rollOut(first)
		b.Faults.Add(faults.On(faults.Write, &corev1.Secret{}).Nth(n).Timeout().Stored().Optional())
		crashed = b.dispatch(tracker.DispatchOptions{}, second) != nil
		b.Faults.Heal()
		b.Must(b.dispatch(tracker.DispatchOptions{}, second))
		b.collect(tracker.CollectOptions{})
		b.Expect(b.set().Entries(b.Ctx)).To(HaveLen(2), "write %d", n)
		b.Expect(b.records()).To(HaveLen(2), "write %d", n)
	}
}

func TestManyKeysFitInTheAnnotations(t *testing.T) {
	b, many := newBed(t), cm("a")
	for i := range 8000 {
		many.Data[fmt.Sprint(strings.Repeat("k", 40), i)] = ""
	}
	b.rollOut(many)
	b.rollOut(cm("a", "k", "v"))
	b.Expect(b.data("a")).To(HaveLen(1))
}

func TestAnUnreadableRecordStopsEverything(t *testing.T) {
	for name, test := range map[string]struct {
		damage func(head, part *corev1.Secret)
		want   error
	}{
		"later format": {func(head, _ *corev1.Secret) { head.Data["format"] = []byte("2") }, tracker.ErrUnknownFormat},
		"emptied":      {func(head, _ *corev1.Secret) { head.Data = nil }, tracker.ErrDamaged},
		"no header":    {func(head, _ *corev1.Secret) { delete(head.Data, "header") }, tracker.ErrDamaged},
		"flipped bit":  {func(_, part *corev1.Secret) { part.Data["body"][99] ^= 1 }, tracker.ErrDamaged},
		"lost part":    {func(_, part *corev1.Secret) { part.Labels = nil }, tracker.ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.rollOut(bulky("a", 1))
			records := b.records()
			test.damage(&records[0], &records[1])
			for _, record := range records {
				b.Must(b.Admin.Update(b.Ctx, &record))
			}
			b.nextGeneration()
			b.Expect(b.Calls(faults.Write, func() {
				b.Expect(b.dispatch(complete)).
					To(And(MatchError(test.want), MatchError(ContainSubstring(records[0].Name))))
				b.Expect(b.set().Confirm(b.Ctx)).To(MatchError(test.want))
				b.Expect(b.set().Delete(b.Ctx, manifests(cm("a")))).To(MatchError(test.want))
				b.Expect(b.set().Repair(b.Ctx)).Error().To(MatchError(test.want))
				b.Expect(b.set().Revise(b.Ctx, "web", []byte("{}"))).Error().To(MatchError(test.want))
				b.Terminate(b.owner)
				b.Expect(b.set().Collect(b.Ctx, tracker.CollectOptions{})).Error().To(MatchError(test.want))
			})).To(BeEmpty())
		})
	}
}

func many(n int) []client.Object {
	objects := make([]client.Object, n)
	for i := range objects {
		objects[i] = cm(fmt.Sprint("cm-", i), "k", "v")
	}
	return objects
}

func TestRequestsGrowOnlyWithTheObjects(t *testing.T) {
	for _, n := range []int{10, 100} {
		b := newBed(t)
		dispatch := func() { b.Must(b.dispatch(complete, many(n)...)) }
		b.Expect(b.Calls(faults.Any, dispatch)).To(HaveLen(3*n+4),
			"read, dry run and create; list, check the owner, and save twice")
		b.Expect(b.Calls(faults.Any, dispatch)).To(HaveLen(n+1), "read; list")
		b.Expect(b.Calls(faults.Any, func() { b.end() })).To(HaveLen(3*n+4),
			"read, delete and read; list, mark, list and sweep")
	}
}

func BenchmarkUnchangedDispatchOf100(bench *testing.B) {
	b, objects := newBed(bench), many(100)
	b.rollOut(objects...)
	b.Measure(bench, func() { b.Must(b.dispatch(complete, objects...)) })
}

func BenchmarkDispatchAndCollect(bench *testing.B) {
	for _, n := range []int{1000, 10000} {
		bench.Run(fmt.Sprint(n), func(bench *testing.B) {
			b, objects, round := newBed(bench), many(n), 0
			b.Measure(bench, func() {
				round++
				b := b.with(fmt.Sprint("owner-", round))
				b.Must(b.dispatch(complete, objects...))
				b.Expect(b.end()).To(BeTrue())
			})
		})
	}
}
