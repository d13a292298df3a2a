apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.cloud.example.com}
spec:
  group: cloud.example.com
  names: {kind: Database, plural: databases}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [forProvider]
            properties:
              forProvider:
                type: object
                required: [size]
                properties:
                  size: {type: string, enum: [small, large]}
              managementPolicies:
                type: array
                default: ["*"]
                items: {type: string, enum: [Observe, Create, Update, Delete, LateInitialize, "*"]}
              writeConnectionSecretToRef:
                type: object
                required: [name]
                properties:
                  name: {type: string}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
