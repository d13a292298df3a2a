package apiserver

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net/http"
	"net/url"
	"slices"

	"github.com/munnerz/goautoneg"
	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/internal/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/apiserver/store"
)

const asMetadata, asMetadataList, asTable = "PartialObjectMetadata", "PartialObjectMetadataList", "Table"

// An encoder writes the answers to one request in the form that it accepts.
type encoder struct {
	server  *Server
	request *request
	media   string
	// as is the kind that the client wants in place of the object's own, if any.
	as            string
	includeObject metav1.IncludeObjectPolicy
}

// negotiate picks the first form in an Accept header that the request can be answered in.
func (e *encoder) negotiate(accept string, query url.Values) error {
	r := e.request
	many := r.verb == "list" || r.verb == "deletecollection"
	e.includeObject = metav1.IncludeObjectPolicy(query.Get("includeObject"))
	for _, clause := range goautoneg.ParseAccept(cmp.Or(accept, mediaJSON)) {
		media, as := clause.Type+"/"+clause.SubType, clause.Params["as"]
		if clause.SubType == "*" && (clause.Type == "*" || clause.Type == "application") {
			media = mediaJSON
		}
		switch {
		case media != mediaJSON && media != mediaProtobuf && (media != mediaYAML || r.verb == "watch"):
		case as != "" && (clause.Params["g"] != metav1.GroupName || clause.Params["v"] != "v1"):
		case as == "" && (media != mediaProtobuf || r.body.Typed()),
			as == asMetadata && !many, as == asMetadataList && many, as == asTable && media != mediaProtobuf:
			e.media, e.as = media, as
			return nil
		}
	}
	return failure(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable, "only the following media types are accepted: "+mediaJSON+", "+mediaYAML+", "+mediaProtobuf)
}

func (e *encoder) marshal(value runtime.Object) ([]byte, error) {
	if e.media == mediaProtobuf {
		return value.(catalog.Message).Marshal()
	}
	return jsonOf(value)
}

// itemKind returns the kind of what item returns.
func (e *encoder) itemKind() schema.GroupVersionKind {
	if e.as != "" {
		return metav1.SchemeGroupVersion.WithKind(asMetadata)
	}
	return e.request.body.Kind
}

// item returns one object as JSON or as a bare protobuf message. The result is shared.
func (e *encoder) item(record *store.Record) ([]byte, error) {
	format := store.Format{Protobuf: e.media == mediaProtobuf, MetadataOnly: e.as != "", ManagedFields: e.request.managedFields}
	cacheable := record.Resource == e.request.body
	if cached := record.Encoded.Load(); cacheable && cached != nil && cached.Format == format {
		return cached.Data, nil
	}
	obj, err := e.server.present(e.request, record)
	if err != nil {
		return nil, err
	}
	if e.as != "" {
		obj = metadataOf(obj)
	}
	data, err := e.marshal(obj)
	if err == nil && cacheable {
		record.Encoded.Store(&store.Encoding{Format: format, Data: data})
	}
	return data, err
}

// metadataOf returns the metadata of obj, sharing memory with it.
func metadataOf(obj client.Object) *metav1.PartialObjectMetadata {
	partial := meta.AsPartialObjectMetadata(obj)
	partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(asMetadata))
	return partial
}

// wrap turns JSON or a bare protobuf message into a whole document.
func (e *encoder) wrap(kind schema.GroupVersionKind, data []byte) ([]byte, error) {
	switch e.media {
	case mediaYAML:
		return yaml.JSONToYAML(data)
	case mediaProtobuf:
		envelope := runtime.Unknown{Raw: data}
		envelope.SetGroupVersionKind(kind)
		out := append(make([]byte, 0, len(protobufMagic)+envelope.Size()), protobufMagic...)
		_, err := envelope.MarshalToSizedBuffer(out[len(out):cap(out)])
		return out[:cap(out)], err
	}
	return data, nil
}

func (e *encoder) document(value runtime.Object) ([]byte, error) {
	data, err := e.marshal(value)
	if err != nil {
		return nil, err
	}
	return e.wrap(value.GetObjectKind().GroupVersionKind(), data)
}

func (e *encoder) one(record *store.Record) ([]byte, error) {
	if e.as == asTable {
		return e.table(&page{ListMeta: metav1.ListMeta{ResourceVersion: record.Object.GetResourceVersion()}, records: []*store.Record{record}})
	}
	data, err := e.item(record)
	if err != nil {
		return nil, err
	}
	return e.wrap(e.itemKind(), data)
}

func (e *encoder) many(p *page) (_ []byte, err error) {
	if e.as == asTable {
		return e.table(p)
	}
	items, size := make([][]byte, len(p.records)), 0
	for i, record := range p.records {
		if items[i], err = e.item(record); err != nil {
			return nil, err
		}
		size += len(items[i]) + binary.MaxVarintLen32 + 1
	}
	kind := e.itemKind()
	header := &metav1.PartialObjectMetadataList{ListMeta: p.ListMeta} // every list is laid out like this one
	header.SetGroupVersionKind(kind.GroupVersion().WithKind(cmp.Or(e.as, e.request.body.ListKind)))
	out, err := e.marshal(header)
	if err != nil {
		return nil, err
	}
	if e.media == mediaProtobuf {
		out = slices.Grow(out, size)
		for _, item := range items {
			out = protowire.AppendBytes(protowire.AppendTag(out, 2, protowire.BytesType), item)
		}
		return e.wrap(header.GroupVersionKind(), out)
	}
	if e.as != "" && len(items) == 0 {
		return e.wrap(kind, out)
	}
	// The items of built-in lists do not repeat their kind.
	repeated := []byte(`{"kind":"` + kind.Kind + `","apiVersion":"` + kind.GroupVersion().String() + `",`)
	out = append(bytes.TrimSuffix(out, []byte("null}")), '[')
	if e.request.body.Definition != nil && e.as == "" && p.Continue == "" {
		out = bytes.Replace(out, []byte(`"metadata":{`), []byte(`"metadata":{"continue":"",`), 1) // as custom lists have it
	}
	out = slices.Grow(out, size)
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		if rest, ok := bytes.CutPrefix(item, repeated); ok && e.as == "" {
			out, item = append(out, '{'), rest
		}
		out = append(out, item...)
	}
	return e.wrap(kind, append(out, "]}"...))
}

func (e *encoder) respond(data []byte, err error) (*response, error) {
	code := http.StatusOK
	if e.request.created {
		code = http.StatusCreated
	}
	return &response{code: code, contentType: e.media, body: data}, err
}

func (e *encoder) record(record *store.Record, err error) (*response, error) {
	if err != nil {
		return nil, err
	}
	if record == nil {
		return e.status(&metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated}), nil
	}
	return e.respond(e.one(record))
}

func (e *encoder) page(p *page, err error) (*response, error) {
	if err != nil {
		return nil, err
	}
	return e.respond(e.many(p))
}

func (e *encoder) stream(w *stream, err error) (*response, error) {
	if err != nil {
		return nil, err
	}
	contentType := e.media
	if e.media == mediaProtobuf {
		contentType += ";stream=watch"
	}
	return &response{code: http.StatusOK, contentType: contentType, events: &eventReader{stream: w, encoder: e}}, nil
}

func (e *encoder) status(status *metav1.Status) *response {
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	answer := &response{code: cmp.Or(int(status.Code), http.StatusOK), contentType: e.media}
	answer.body, _ = e.document(status) // a Status always marshals
	if status.Details != nil {
		answer.retryAfter = status.Details.RetryAfterSeconds
	}
	return answer
}

func (e *encoder) event(next event) ([]byte, error) {
	data, err := e.one(next.record)
	if err != nil {
		return nil, err
	}
	return e.frame(next.kind, data)
}

func (e *encoder) errorEvent(err error) ([]byte, error) {
	return e.frame(watch.Error, e.status(statusFor(err)).body)
}

func (e *encoder) frame(kind watch.EventType, document []byte) ([]byte, error) {
	if e.media != mediaProtobuf {
		return slices.Concat([]byte(`{"type":"`+kind+`","object":`), document, []byte("}\n")), nil
	}
	message := metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Raw: document}}
	frame := make([]byte, 4+message.Size())
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	_, err := message.MarshalToSizedBuffer(frame[4:])
	return frame, err
}
