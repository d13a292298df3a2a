apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets, shortNames: [gd], categories: [all]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .status.selector}
    selectableFields: [{jsonPath: .spec.color}, {jsonPath: .spec.size}]
    additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
    schema:
      openAPIV3Schema: &schema
        type: object
        properties:
          spec:
            type: object
            required: [size]
            x-kubernetes-validations:
            - {rule: "!has(self.limit) || self.size <= self.limit", message: size exceeds the limit}
            properties:
              size: {type: integer, minimum: 0, maximum: 100}
              limit: {type: integer}
              ratio: {type: number}
              color: {type: string, enum: [red, green], default: red}
              code: {type: string, pattern: "^[a-z]+$", maxLength: 5}
              when: {type: string, format: date-time}
              note: {type: string, nullable: true}
              port: {x-kubernetes-int-or-string: true}
              class:
                type: string
                maxLength: 20
                x-kubernetes-validations: [{rule: self == oldSelf, message: class is immutable}]
              tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
              args: {type: array, items: {type: string}, maxItems: 3}
              parts:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}, weight: {type: integer, default: 1}}}
              settings: {type: object, additionalProperties: {type: string}}
              atom: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
              inner: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            properties:
              size: {type: integer, minimum: 0}
              selector: {type: string}
              phase: {type: string}
  - {name: v2, served: true, storage: false, deprecated: true, subresources: {status: {}}, schema: {openAPIV3Schema: *schema}}
  - {name: v3, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: blobs.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Blob, plural: blobs}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: realms.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Realm, plural: realms}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: presets.example.org}
spec:
  group: example.org
  scope: Namespaced
  names: {kind: Preset, plural: presets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: &both {status: {}, scale: {specReplicasPath: .spec.small, statusReplicasPath: .status.tries}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              small: {type: integer, format: int32}
              large: {type: integer, format: int64}
              counts: {type: array, items: {type: integer}}
          status: &status
            type: object
            default: {phase: Waiting}
            properties: {phase: {type: string}, tries: {type: integer, default: 0}}
  - name: v2
    served: true
    storage: false
    subresources: *both
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {small: {type: integer, default: 2}}}
          status: *status
