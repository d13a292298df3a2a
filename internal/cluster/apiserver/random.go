package apiserver

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"
)

// random is a server's only source of chance.
type random struct {
	mu     sync.Mutex
	source rand.PCG
	salt   uint32
}

func (r *random) seed(seed uint64, salt uint32) {
	r.source.Seed(seed, 0x5ea7)
	r.salt = salt
}

func (r *random) uint64() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.source.Uint64()
}

func (r *random) uid() types.UID {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], r.uint64())
	binary.BigEndian.PutUint64(id[8:], r.uint64()^uint64(r.salt))
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4, RFC 4122
	return types.UID(id.String())
}

// name completes a generateName prefix.
func (r *random) name(prefix string) string {
	const alphabet, suffix, longest = "bcdfghjklmnpqrstvwxz2456789", 5, 63
	name := []byte(prefix[:min(len(prefix), longest-suffix)])
	n := r.uint64()
	for range suffix {
		name = append(name, alphabet[n%uint64(len(alphabet))])
		n /= uint64(len(alphabet))
	}
	return string(name)
}
