package record

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// maxBody bounds a record before compression, and so the memory that reading a
// damaged one can take.
const maxBody = 256 << 20

var errTooLarge = fmt.Errorf("a record holds at most %d MiB: dispatch with MetadataOnly", maxBody>>20)

// Compress encodes body as "gzip", as "zstd" or, given "", not at all.
func Compress(encoding string, body []byte) ([]byte, error) {
	if len(body) > maxBody {
		return nil, errTooLarge
	}
	var out bytes.Buffer
	var w io.WriteCloser
	var err error
	switch encoding {
	case "":
		return body, nil
	case "gzip":
		w = gzip.NewWriter(&out)
	case "zstd":
		// A concurrency of 1 starts no goroutine.
		w, err = zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1),
			zstd.WithLowerEncoderMem(true), zstd.WithWindowSize(1<<18))
	default:
		err = fmt.Errorf("unknown compression %q", encoding)
	}
	if err != nil {
		return nil, err
	}
	_, err = w.Write(body)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func decompress(encoding string, data []byte) ([]byte, error) {
	var r io.Reader
	switch encoding {
	case "":
		return data, nil
	case "gzip":
		zipped, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		r = zipped
	case "zstd":
		zipped, err := zstd.NewReader(bytes.NewReader(data),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBody))
		if err != nil {
			return nil, err
		}
		defer zipped.Close()
		r = zipped
	default:
		return nil, fmt.Errorf("unknown compression %q", encoding)
	}
	body, err := io.ReadAll(io.LimitReader(r, maxBody+1))
	if len(body) > maxBody {
		return nil, errTooLarge
	}
	return body, err
}
