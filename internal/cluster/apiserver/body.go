package apiserver

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	mediaJSON     = runtime.ContentTypeJSON
	mediaYAML     = runtime.ContentTypeYAML
	mediaProtobuf = runtime.ContentTypeProtobuf
	mediaText     = "text/plain; charset=utf-8"
	protobufMagic = "k8s\x00"
)

// A body is what an HTTP request carries.
type body struct {
	media string
	data  []byte
}

func readBody(req *http.Request) (body, error) {
	media, _, _ := strings.Cut(req.Header.Get("Content-Type"), ";")
	b := body{media: cmp.Or(strings.TrimSpace(media), mediaJSON)}
	if req.Body == nil {
		return b, nil
	}
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(req.ContentLength, 0), maxBodySize)+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(req.Body, maxBodySize+1)); err != nil {
		return b, apierrors.NewBadRequest(err.Error())
	}
	if b.data = buffer.Bytes(); len(b.data) > maxBodySize {
		return b, errBodyTooLarge
	}
	return b, nil
}

func (b body) source(r *request) source {
	return func() (client.Object, error) {
		obj, err := b.decode(r)
		return obj, r.undecodable(err)
	}
}

func (b body) decode(r *request) (client.Object, error) {
	switch {
	case b.media == mediaJSON:
		return r.decodeJSON(b.data)
	case b.media == mediaYAML:
		data, err := yaml.YAMLToJSON(b.data)
		if err != nil {
			return nil, err
		}
		if _, duplicate := yaml.YAMLToJSONStrict(b.data); duplicate != nil {
			if err := r.judge([]error{duplicate}); err != nil {
				return nil, err
			}
		}
		return r.decodeJSON(data)
	case b.media == mediaProtobuf && !r.body.Typed():
		return nil, unsupportedMedia([]string{mediaJSON, mediaYAML})
	case b.media == mediaProtobuf:
		envelope, err := b.unwrap()
		if err != nil {
			return nil, err
		}
		return r.decodeProtobuf(envelope.GroupVersionKind(), envelope.Raw)
	}
	return nil, unsupportedMedia([]string{mediaJSON, mediaYAML, mediaProtobuf})
}

func (b body) unwrap() (*runtime.Unknown, error) {
	data, ok := bytes.CutPrefix(b.data, []byte(protobufMagic))
	if !ok {
		return nil, fmt.Errorf("provided data does not appear to be a protobuf message, expected prefix %v",
			[]byte(protobufMagic))
	}
	envelope := &runtime.Unknown{}
	return envelope, envelope.Unmarshal(data)
}

func (b body) decodeOptions(into *metav1.DeleteOptions) (err error) {
	switch b.media {
	case mediaJSON:
		err = unmarshal(b.data, into)
	case mediaYAML:
		err = yaml.Unmarshal(b.data, into)
	case mediaProtobuf:
		var envelope *runtime.Unknown
		if envelope, err = b.unwrap(); err == nil {
			err = into.Unmarshal(envelope.Raw)
		}
	default:
		return unsupportedMedia([]string{mediaJSON, mediaYAML, mediaProtobuf})
	}
	if err == nil && into.Kind != "" && into.Kind != "DeleteOptions" {
		return fmt.Errorf("the body is a %s, not DeleteOptions", into.Kind)
	}
	return err // a real server answers these with 500
}

func unsupportedMedia(accepted []string) error {
	return failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		"the body of the request was in an unknown format - accepted media types include: "+strings.Join(accepted, ", "))
}
