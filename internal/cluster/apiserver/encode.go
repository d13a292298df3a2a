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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/store"
	"github.com/seatrial-dev/seatrial/internal/cluster/values"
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
	return failure(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable,
		"only the following media types are accepted: "+mediaJSON+", "+mediaYAML+", "+mediaProtobuf)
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

// encoding returns one object as JSON or as protobuf. The result is shared.
func (e *encoder) encoding(record *store.Record) (*store.Encoding, error) {
	format := store.Format{
		Protobuf: e.media == mediaProtobuf, MetadataOnly: e.as != "", ManagedFields: e.request.managedFields,
	}
	cacheable := record.Resource == e.request.body
	if cached := record.Encoded.Load(); cacheable && cached != nil && cached.Format == format {
		return cached, nil
	}
	obj, err := e.server.present(e.request, record)
	if err != nil {
		return nil, err
	}
	if e.as != "" {
		obj = metadataOf(obj)
	}
	encoded := &store.Encoding{Format: format}
	if format.Protobuf {
		message := obj.(catalog.Message)
		encoded.Document, encoded.Data = envelope(e.itemKind(), message.Size())
		_, err = message.MarshalToSizedBuffer(encoded.Data)
	} else {
		encoded.Data, err = jsonOf(obj)
	}
	if err == nil && cacheable {
		record.Encoded.Store(encoded)
	}
	return encoded, err
}

// item returns one object as JSON or as a bare protobuf message. The result is shared.
func (e *encoder) item(record *store.Record) ([]byte, error) {
	encoded, err := e.encoding(record)
	if err != nil {
		return nil, err
	}
	return encoded.Data, nil
}

// envelope returns a protobuf document, a runtime.Unknown, and the room in it for a message.
func envelope(kind schema.GroupVersionKind, size int) (document, message []byte) {
	version := kind.GroupVersion().String()
	field := func(out []byte, number protowire.Number, size int) []byte {
		return protowire.AppendVarint(protowire.AppendTag(out, number, protowire.BytesType), uint64(size))
	}
	out := append(make([]byte, 0, len(version)+len(kind.Kind)+size+32), protobufMagic...)
	out = field(out, 1, 2+protowire.SizeBytes(len(version))+protowire.SizeBytes(len(kind.Kind)))
	out = append(field(out, 1, len(version)), version...)
	out = field(append(field(out, 2, len(kind.Kind)), kind.Kind...), 2, size)
	return out[:len(out)+size], out[len(out) : len(out)+size]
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
		document, message := envelope(kind, len(data))
		copy(message, data)
		return document, nil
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
		return e.table(&page{
			ListMeta: metav1.ListMeta{ResourceVersion: record.Object.GetResourceVersion()},
			records:  []*store.Record{record},
		})
	}
	encoded, err := e.encoding(record)
	if err != nil {
		return nil, err
	}
	if encoded.Document != nil {
		return encoded.Document, nil
	}
	return e.wrap(e.itemKind(), encoded.Data)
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

func jsonOf(value any) ([]byte, error) {
	if obj, ok := value.(client.Object); ok {
		value = catalog.AsJSON(obj)
	}
	return values.JSON(value)
}
