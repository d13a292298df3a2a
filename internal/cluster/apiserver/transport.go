package apiserver

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strconv"

	"k8s.io/client-go/rest"
)

// Handler returns the API for serving on a socket. A request without a service
// account's token is an administrator's, so the caller must guard the socket.
func (s *Server) Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		defer func() {
			// Left to net/http, a fault in the server would look like a broken connection.
			if fault := recover(); fault != nil {
				http.Error(w, fmt.Sprintf("seatrial: the in-memory API server failed: %v\n%s", fault, debug.Stack()),
					http.StatusInternalServerError)
			}
		}()
		answer := s.serve(req, true)
		answer.fill(w.Header())
		if answer.events == nil {
			w.Header().Set("Content-Length", strconv.Itoa(len(answer.body)))
			w.WriteHeader(answer.code)
			_, _ = w.Write(answer.body) // a client that has gone needs no answer
			return
		}
		defer answer.events.Close()
		for control := http.NewResponseController(w); len(answer.events.stream.initial) > 0 || control.Flush() == nil; {
			frame, err := answer.events.frame()
			if err != nil {
				return
			}
			if _, err := w.Write(frame); err != nil {
				return
			}
		}
	})
}

// Transport returns the API as a round tripper that needs no socket. It serves
// each request on the caller's goroutine, and a watch only while its body is being read.
func (s *Server) Transport() http.RoundTripper { return transport{s} }

// Config returns a new client configuration over Transport, without rate limiting.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: "http://seatrial.invalid", Transport: s.Transport(), QPS: -1}
}

type transport struct{ server *Server }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	answer := t.server.serve(req, t.server.options.ManagedFields)
	resp := &http.Response{
		Status: strconv.Itoa(answer.code) + " " + http.StatusText(answer.code), StatusCode: answer.code,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}, Request: req,
		Body: io.NopCloser(bytes.NewReader(answer.body)), ContentLength: int64(len(answer.body)),
	}
	if answer.fill(resp.Header); answer.events != nil {
		resp.Body, resp.ContentLength = answer.events, -1
	}
	return resp, nil
}

// An eventReader is the body of a watch.
type eventReader struct {
	stream  *stream
	encoder *encoder
	unread  []byte
	ended   bool
}

// frame waits for the next event and returns it encoded.
func (e *eventReader) frame() ([]byte, error) {
	if e.ended {
		return nil, io.EOF
	}
	next, err := e.stream.next()
	if err == nil {
		var frame []byte
		if frame, err = e.encoder.event(next); err == nil {
			return frame, nil
		}
	}
	e.ended = true
	if e.stream.stop(); err == io.EOF { //nolint:errorlint // the stream's own end is never wrapped
		return nil, io.EOF
	}
	return e.encoder.errorEvent(err)
}

func (e *eventReader) Read(p []byte) (n int, err error) {
	if len(e.unread) == 0 {
		if e.unread, err = e.frame(); err != nil {
			return 0, err
		}
	}
	n = copy(p, e.unread)
	e.unread = e.unread[n:]
	return n, nil
}

func (e *eventReader) Close() error {
	e.stream.stop()
	return nil
}
