apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: allocations.orslot.io
spec:
  group: orslot.io
  scope: Cluster
  names: {kind: Allocation, listKind: AllocationList, plural: allocations, singular: allocation}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Balance, type: number, jsonPath: .status.balance}
        - {name: Rate, type: number, jsonPath: .spec.rate, description: Credits an hour}
        - {name: Used, type: number, jsonPath: .status.used}
        - {name: Reserved, type: number, jsonPath: .status.reserved}
        - {name: Max, type: number, jsonPath: .spec.max, priority: 1}
        - {name: When empty, type: string, jsonPath: .spec.whenEmpty, priority: 1}
        - name: Within share
          type: string
          jsonPath: .status.conditions[?(@.type=="WithinShare")].status
          priority: 1
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The balance from which the pods of the namespace of the same name are paid.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
              message: an Allocation is named after its namespace, and this is no namespace's name
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-validations:
                - rule: "!has(self.start) || !has(self.end) || self.start < self.end"
                  message: end must be after start
                  fieldPath: .end
                - rule: >-
                    (has(self.initial) ? double(self.initial) : 0.0) ==
                    (has(oldSelf.initial) ? double(oldSelf.initial) : 0.0)
                  message: initial is applied once, so add a top-up
                  fieldPath: .initial
              properties:
                initial:
                  description: The credits that the balance starts with.
                  type: number
                  minimum: 0
                  maximum: 9000000000000
                rate:
                  description: Credits an hour, accrued continuously from start to end.
                  type: number
                  minimum: 0
                  maximum: 9000000000000
                max:
                  description: The balance at which accrual stops.
                  type: number
                  minimum: 0
                  maximum: 9000000000000
                  exclusiveMinimum: true
                start:
                  description: When accrual begins.
                  type: string
                  format: date-time
                  pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$'
                end:
                  description: When accrual ends. What is left can still be spent.
                  type: string
                  format: date-time
                  pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$'
                whenEmpty:
                  description: >-
                    What a pod does that the balance cannot cover. Hold waits for credits. Yield
                    runs on room that no funded pod wants.
                  type: string
                  enum: [Hold, Yield]
                  default: Hold
                keywords:
                  description: The kind of work, which nodes attract or veto in orslot.io/keywords.
                  type: array
                  maxItems: 64
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    maxLength: 63
                    x-kubernetes-validations:
                      - rule: self.matches('^[^,=\\s]+$')
                        message: a keyword is one word, without commas or equals signs
                topUps:
                  description: Extra credits. Each id is applied once.
                  type: array
                  maxItems: 1024
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [id]
                  items:
                    type: object
                    required: [id, credits]
                    x-kubernetes-validations:
                      - rule: double(self.credits) == double(oldSelf.credits)
                        message: a top-up is applied once, so add another with a new id
                        fieldPath: .credits
                    properties:
                      id: {type: string, minLength: 1, maxLength: 63}
                      credits: {type: number, minimum: 0, maximum: 9000000000000}
            status:
              description: Written by orslot. All amounts are credits.
              type: object
              properties:
                balance:
                  description: initial + accrued + top-ups - used. Negative for a debt.
                  type: number
                used:
                  description: All that pods have been charged.
                  type: number
                reserved:
                  description: The part of the balance that is set aside for admitted pods.
                  type: number
                accrued:
                  description: All that the rate has added.
                  type: number
                recentUse:
                  description: Use, decayed with the configured half-life.
                  type: number
                asOf:
                  description: The moment up to which accrual and use are counted.
                  type: string
                  format: date-time
                  pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$'
                appliedTopUps:
                  type: array
                  items:
                    type: object
                    required: [id, credits]
                    properties:
                      id: {type: string}
                      credits: {type: number, minimum: 0, maximum: 9000000000000}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
