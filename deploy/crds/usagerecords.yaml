apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: usagerecords.orslot.io
spec:
  group: orslot.io
  scope: Cluster
  names: {kind: UsageRecord, listKind: UsageRecordList, plural: usagerecords, singular: usagerecord}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: GPU-Hours, type: number, jsonPath: .usage.gpuHours}
        - {name: Credits, type: number, jsonPath: .usage.credits}
        - {name: As-Of, type: date, jsonPath: .asOf}
      schema:
        openAPIV3Schema:
          description: What one namespace has used in one month. orslot writes it, and goes on from it after a restart.
          type: object
          required: [asOf, usage]
          properties:
            asOf:
              description: The moment up to which all of this is counted.
              type: string
              format: date-time
            usage:
              type: object
              required: [namespace, month]
              properties:
                namespace: {type: string}
                month: {type: string, pattern: "^[0-9]{4}-(0[1-9]|1[0-2])$"}
                gpuHours: {type: number}
                credits: {type: number}
                lines:
                  description: The same, by GPU model and by the pod labels in usageLabels.
                  type: array
                  items:
                    type: object
                    properties:
                      model: {type: string}
                      labels: {type: object, additionalProperties: {type: string}}
                      gpuHours: {type: number}
                      credits: {type: number}
