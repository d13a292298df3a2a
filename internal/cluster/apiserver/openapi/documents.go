package openapi

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"

	gnostic "github.com/google/gnostic-models/openapiv2"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/seatrial-dev/seatrial/internal/cluster/apiserver/catalog"
)

type object = map[string]any

var info = object{"title": "Kubernetes", "version": "unversioned"}

// prefix returns the path under which a group version is served, without its leading slash.
func prefix(version schema.GroupVersion) string {
	if version.Group == "" {
		return "api/" + version.Version
	}
	return "apis/" + version.String()
}

// Index returns the JSON that lists the OpenAPI 3 documents of a catalog.
func Index(c *catalog.Catalog) ([]byte, error) {
	paths := object{}
	for _, r := range c.Resources() {
		name := prefix(r.Kind.GroupVersion())
		paths[name] = object{"serverRelativeURL": "/openapi/v3/" + name}
	}
	return json.Marshal(object{"paths": paths})
}

// V3 returns the JSON document with a name such as apis/apps/v1, or nil if there is none.
func V3(c *catalog.Catalog, name string) ([]byte, error) {
	resources := slices.DeleteFunc(c.Resources(), func(r *catalog.Resource) bool {
		return prefix(r.Kind.GroupVersion()) != name
	})
	if len(resources) == 0 {
		return nil, nil
	}
	l := &library{schemas: map[string]*spec.Schema{}}
	return json.Marshal(object{
		"openapi": "3.0.0", "info": info, "paths": l.paths(resources), "components": object{"schemas": l.schemas},
	})
}

// V2 returns the one OpenAPI 2 document of a catalog, as JSON or protobuf.
func V2(c *catalog.Catalog, protobuf bool) ([]byte, error) {
	l := &library{v2: true, schemas: map[string]*spec.Schema{}}
	data, err := json.Marshal(object{
		"swagger": "2.0", "info": info, "paths": l.paths(c.Resources()), "definitions": l.schemas,
	})
	if err != nil || !protobuf {
		return data, err
	}
	document, err := gnostic.ParseDocument(data)
	if err != nil {
		return nil, fmt.Errorf("converting OpenAPI to protobuf: %w", err)
	}
	return proto.Marshal(document)
}

// paths describes the operations from which clients learn a resource's kind and which options it takes.
func (l *library) paths(resources []*catalog.Resource) object {
	paths := object{}
	for _, r := range resources {
		kind, collection := l.add(r), "/"+prefix(r.Kind.GroupVersion())
		if r.Namespaced {
			collection += "/namespaces/{namespace}"
		}
		collection = path.Join(collection, r.Plural)
		for _, route := range []struct{ verb, method, action, path string }{
			{"list", "get", "list", collection}, {"create", "post", "post", collection},
			{"get", "get", "get", collection + "/{name}"}, {"update", "put", "put", collection + "/{name}"},
			{"patch", "patch", "patch", collection + "/{name}"}, {"delete", "delete", "delete", collection + "/{name}"},
		} {
			if !slices.Contains(r.Verbs, route.verb) {
				continue
			}
			operation := l.operation(r, route.verb, kind)
			operation["x-kubernetes-action"] = route.action
			if paths[route.path] == nil {
				paths[route.path] = object{}
			}
			paths[route.path].(object)[route.method] = operation
		}
	}
	return paths
}

func (l *library) operation(r *catalog.Resource, verb string, kind spec.Schema) object {
	operation := object{
		"x-kubernetes-group-version-kind": kindOf(r), "responses": object{"200": object{"description": "OK"}},
	}
	if verb != "create" && verb != "update" && verb != "patch" {
		return operation
	}
	var parameters []object
	for _, name := range []string{"dryRun", "fieldManager", "fieldValidation"} {
		if l.v2 {
			parameters = append(parameters, object{"name": name, "in": "query", "type": "string"})
		} else {
			parameters = append(parameters, object{"name": name, "in": "query", "schema": spec.StringProperty()})
		}
	}
	operation["parameters"] = parameters
	media, content := []string{"*/*"}, object{}
	if verb == "patch" {
		media, kind = r.PatchTypes(), spec.Schema{}
	}
	for _, name := range media {
		content[name] = object{"schema": kind}
	}
	if l.v2 {
		operation["consumes"] = media
	} else {
		operation["requestBody"] = object{"content": content}
	}
	return operation
}
