apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: reports.orslot.io
spec:
  group: orslot.io
  scope: Namespaced
  names: {kind: Report, listKind: ReportList, plural: reports, singular: report}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: As-Of, type: date, jsonPath: .asOf}
      schema:
        openAPIV3Schema:
          description: What orslot shows a namespace of its own work and usage. Read it with `orslot queue`, `why`, `running` and `usage`.
          type: object
          properties:
            asOf: {type: string, format: date-time}
            queue: {type: object, x-kubernetes-map-type: atomic, x-kubernetes-preserve-unknown-fields: true}
            running: {type: object, x-kubernetes-map-type: atomic, x-kubernetes-preserve-unknown-fields: true}
            usage: {type: object, x-kubernetes-map-type: atomic, x-kubernetes-preserve-unknown-fields: true}
            heartbeat: {type: boolean}
