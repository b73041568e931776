apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bumps.orslot.io
spec:
  group: orslot.io
  scope: Namespaced
  names: {kind: Bump, listKind: BumpList, plural: bumps, singular: bump}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Kind, type: string, jsonPath: .spec.kind}
        - {name: Workload, type: string, jsonPath: .spec.name}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Puts a workload first among its priority; of several, the latest goes first. `orslot bump` makes one.
          type: object
          required: [spec]
          properties:
            spec:
              description: The workload, as `orslot queue -o json` names it.
              type: object
              required: [kind, name]
              properties:
                kind: {type: string, minLength: 1, maxLength: 253}
                name: {type: string, minLength: 1, maxLength: 253}
