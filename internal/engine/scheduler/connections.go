package scheduler

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// A connection that is kept alive has a goroutine that waits for the network, and while that waits the virtual
// clock cannot move. So an HTTP request with a process's context closes its connection when it is done with it.
type closingConnections struct{ context.Context }

// traced tells net/http's key for a trace from all other keys.
var traced = httptrace.WithClientTrace(context.Background(), &httptrace.ClientTrace{})

// Value gives each request a trace of its own.
func (c closingConnections) Value(key any) any {
	if _, wanted := traced.Value(key).(*httptrace.ClientTrace); !wanted {
		return c.Context.Value(key)
	}
	var used atomic.Pointer[httptrace.GotConnInfo]
	return &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { used.Store(&info) },
		PutIdleConn: func(error) {
			if info := used.Load(); info != nil {
				info.Conn.Close()
			}
		},
	}
}

// closeIdleConnections ends those of the default client. Their goroutines are outside the run, and may not serve it.
func closeIdleConnections() { http.DefaultClient.CloseIdleConnections() }
