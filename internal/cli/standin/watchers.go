package standin

import (
	"context"
	"crypto/tls"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// A FileWatcher stands in for fsnotify's Watcher, which waits on the real file system. No file ever changes.
type FileWatcher struct {
	Events chan fsnotify.Event
	Errors chan error
	close  sync.Once
}

// NewFileWatcher stands in for fsnotify.NewWatcher and NewBufferedWatcher.
func NewFileWatcher(...uint) (*FileWatcher, error) {
	return &FileWatcher{Events: make(chan fsnotify.Event), Errors: make(chan error)}, nil
}

// Add watches nothing.
func (*FileWatcher) Add(string) error { return nil }

// Remove changes nothing.
func (*FileWatcher) Remove(string) error { return nil }

// WatchList is empty.
func (*FileWatcher) WatchList() []string { return nil }

// Close closes the channels.
func (w *FileWatcher) Close() error {
	w.close.Do(func() {
		close(w.Events)
		close(w.Errors)
	})
	return nil
}

// A CertWatcher stands in for controller-runtime's, which waits on the real file system.
// No server asks it for a certificate.
type CertWatcher struct{}

// NewCertWatcher stands in for certwatcher.New.
func NewCertWatcher(string, string) (*CertWatcher, error) { return &CertWatcher{}, nil }

// Start waits for ctx to end.
func (*CertWatcher) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// GetCertificate returns an empty certificate.
func (*CertWatcher) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return &tls.Certificate{}, nil
}

// WithWatchInterval changes nothing.
func (w *CertWatcher) WithWatchInterval(time.Duration) *CertWatcher { return w }

// RegisterCallback never calls back.
func (*CertWatcher) RegisterCallback(func(tls.Certificate)) {}

// ReadCertificate reads nothing.
func (*CertWatcher) ReadCertificate() error { return nil }

// Watch returns at once.
func (*CertWatcher) Watch() {}

// NeedLeaderElection is false.
func (*CertWatcher) NeedLeaderElection() bool { return false }
