package bubble

import (
	"errors"
	"math/rand"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	_ "k8s.io/apimachinery/pkg/util/rand" // declares the variable that apimachinery is linked to
)

// client-go and many controllers draw jitter and name suffixes from the global generators of math/rand and
// of apimachinery. A run replays only if its draws do. Seeding the generators would not do: a parallel test
// would get the same "unique" names again and again, and its draws would shift those of the run. So each
// generator gets a source that answers a run's goroutines from the run's seed, and all others as before.

// A generator is one of those two.
type generator int

const (
	mathGenerator generator = iota
	apimachineryGenerator
)

// draws holds a run's own sources.
type draws struct {
	mu      sync.Mutex
	seed    uint64
	sources [2]*rand.Rand // made at the first draw
}

func (d *draws) reseed(seed uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.seed, d.sources = seed, [2]*rand.Rand{}
}

// Reseed starts afresh, for the caller's run, the numbers that math/rand and apimachinery's rand give it.
func Reseed(seed uint64) {
	if b := current(); b != nil {
		b.draws.reseed(seed)
	}
}

// originals holds the generators as they were, for goroutines outside the run.
var originals [2]atomic.Pointer[rand.Rand]

func draw[N int64 | uint64](g generator, next func(*rand.Rand) N) N {
	b := current()
	if b == nil {
		return next(originals[g].Load())
	}
	d := &b.draws
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sources[g] == nil {
		d.sources[g] = rand.New(rand.NewSource(int64(d.seed)))
	}
	return next(d.sources[g])
}

// The sources have no state, so it does no harm if a reader sees one half installed.
type (
	mathSource         struct{}
	apimachinerySource struct{}
)

func (*mathSource) Int63() int64   { return draw(mathGenerator, (*rand.Rand).Int63) }
func (*mathSource) Uint64() uint64 { return draw(mathGenerator, (*rand.Rand).Uint64) }
func (*mathSource) Seed(int64)     {}

func (*apimachinerySource) Int63() int64 { return draw(apimachineryGenerator, (*rand.Rand).Int63) }
func (*apimachinerySource) Seed(int64)   {}

//go:linkname apimachinery k8s.io/apimachinery/pkg/util/rand.rng
var apimachinery struct {
	sync.Mutex
	rand *rand.Rand
}

// routed holds the generators that have our sources. The mutex that runs take turns by guards it.
var routed [2]*rand.Rand

// routeDraws installs the sources. It is called before each run, since seeding a generator replaces it.
func routeDraws() error {
	global := mathGlobal()
	if global == nil {
		return errors.New("the generator of math/rand cannot be found")
	}
	ours := *rand.New(new(mathSource))
	if global != routed[mathGenerator] {
		originals[mathGenerator].Store(snapshot(global))
		routed[mathGenerator] = global
	}
	Replace(global, ours) // this also drops the bytes that Read has kept

	apimachinery.Lock()
	defer apimachinery.Unlock()
	if apimachinery.rand == nil {
		return errors.New("the generator of apimachinery cannot be found")
	}
	if apimachinery.rand != routed[apimachineryGenerator] {
		originals[apimachineryGenerator].Store(apimachinery.rand)
		apimachinery.rand = rand.New(new(apimachinerySource))
		routed[apimachineryGenerator] = apimachinery.rand
	}
	return nil
}

//go:norace
func snapshot(r *rand.Rand) *rand.Rand { return new(*r) }

// mathGlobal returns the generator behind the functions of math/rand, or nil. The package does not export it,
// but a stack dump shows it as the receiver of the method that calls us back. The garbage collector does
// not move it, and the runtime puts a question mark after a value that it is unsure of, which then fails to parse.
//
//go:nocheckptr
func mathGlobal() *rand.Rand {
	var dump string
	rand.Shuffle(2, func(int, int) {
		var buf [2048]byte
		dump = string(buf[:runtime.Stack(buf[:], false)])
	})
	_, arguments, _ := strings.Cut(dump, "\nmath/rand.(*Rand).Shuffle(")
	receiver, _, _ := strings.Cut(arguments, ",")
	address, err := strconv.ParseUint(receiver, 0, 64)
	if err != nil {
		return nil
	}
	return (*rand.Rand)(unsafe.Add(nil, uintptr(address)))
}
