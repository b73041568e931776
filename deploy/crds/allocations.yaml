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
        - {name: Guaranteed, type: string, jsonPath: .status.brief.guaranteed}
        - {name: Borrowed, type: string, jsonPath: .status.brief.borrowed}
        - name: Valid
          type: string
          jsonPath: .status.conditions[?(@.type=="Valid")].status
        - {name: In use, type: string, jsonPath: .status.shown.inUse, priority: 1}
        - {name: Limit, type: string, jsonPath: .status.brief.limit, priority: 1}
        - {name: Parent, type: string, jsonPath: .spec.parent, priority: 1}
        - {name: Max, type: number, jsonPath: .spec.max, priority: 1}
        - {name: When empty, type: string, jsonPath: .spec.whenEmpty, priority: 1}
        - name: Within share
          type: string
          jsonPath: .status.conditions[?(@.type=="WithinShare")].status
          priority: 1
        - name: Guarantee fits
          type: string
          jsonPath: .status.conditions[?(@.type=="GuaranteeFits")].status
          priority: 1
        - name: Guarantee kept
          type: string
          jsonPath: .status.conditions[?(@.type=="GuaranteeKept")].status
          priority: 1
        - name: Effective
          type: string
          jsonPath: .status.conditions[?(@.type=="Effective")].status
          priority: 1
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A team's namespaces, with the room that it is promised and the balance that it pays from.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
              message: an Allocation is named after its namespace, and this is no namespace's name
            - rule: "!has(self.spec.parent) || self.spec.parent != self.metadata.name"
              message: an Allocation cannot be its own parent
              fieldPath: .spec.parent
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              anyOf:  # CEL cannot see a field that has no type.
                - {required: [guaranteed]}
                - {not: {required: [lendingLimit]}}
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
                namespaces:
                  description: The team's namespaces. By default, the one of the Allocation's name.
                  type: array
                  minItems: 1
                  maxItems: 1024
                  x-kubernetes-list-type: set
                  items:
                    type: string
                    pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                parent:
                  description: The Allocation whose guarantee and limit cover this one too.
                  type: string
                  maxLength: 63
                  pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                guaranteed:
                  description: >-
                    The room that the team gets back at once from whoever has borrowed it: a map
                    of resources, or a list of {nodeSelector, resources}.
                  x-kubernetes-preserve-unknown-fields: true
                  # A structural schema cannot say "a map or a list". These four refuse any scalar.
                  not: {enum: [true, false]}
                  minimum: 1
                  maximum: 0
                  pattern: 'a map of resources, or a list of rules$^'
                  maxProperties: 64
                  additionalProperties:
                    x-kubernetes-preserve-unknown-fields: true
                    minimum: 0
                    pattern: '^\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$'
                  maxItems: 64
                  items:
                    type: object
                    required: [resources]
                    properties:
                      start: {type: string, description: The rule holds from this date or time.}
                      end: {type: string, description: And up to this one.}
                      nodeSelector:
                        type: object
                        additionalProperties: {type: string}
                      device:
                        description: The attributes of the devices, on nodes that offer them by claims.
                        type: object
                        additionalProperties: {type: string}
                      resources:
                        type: object
                        maxProperties: 64
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          minimum: 0
                          pattern: '^\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$'
                limit:
                  description: >-
                    The most that the team may hold, in the same forms as guaranteed.
                  x-kubernetes-preserve-unknown-fields: true
                  # A structural schema cannot say "a map or a list". These four refuse any scalar.
                  not: {enum: [true, false]}
                  minimum: 1
                  maximum: 0
                  pattern: 'a map of resources, or a list of rules$^'
                  maxProperties: 64
                  additionalProperties:
                    x-kubernetes-preserve-unknown-fields: true
                    minimum: 0
                    pattern: '^\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$'
                  maxItems: 64
                  items:
                    type: object
                    required: [resources]
                    properties:
                      start: {type: string, description: The rule holds from this date or time.}
                      end: {type: string, description: And up to this one.}
                      nodeSelector:
                        type: object
                        additionalProperties: {type: string}
                      device:
                        description: The attributes of the devices, on nodes that offer them by claims.
                        type: object
                        additionalProperties: {type: string}
                      resources:
                        type: object
                        maxProperties: 64
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          minimum: 0
                          pattern: '^\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$'
                lendingLimit:
                  description: >-
                    The most of its guarantee that others may borrow, in the same forms as guaranteed.
                  x-kubernetes-preserve-unknown-fields: true
                  # A structural schema cannot say "a map or a list". These four refuse any scalar.
                  not: {enum: [true, false]}
                  minimum: 1
                  maximum: 0
                  pattern: 'a map of resources, or a list of rules$^'
                  maxProperties: 64
                  additionalProperties:
                    x-kubernetes-preserve-unknown-fields: true
                    minimum: 0
                    pattern: '^\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$'
                  maxItems: 64
                  items:
                    type: object
                    required: [resources]
                    properties:
                      nodeSelector:
                        type: object
                        additionalProperties: {type: string}
                      device:
                        description: The attributes of the devices, on nodes that offer them by claims.
                        type: object
                        additionalProperties: {type: string}
                      resources:
                        type: object
                        maxProperties: 64
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                          minimum: 0
                          pattern: '^\+?(\d+\.?\d*|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$'
                timeLimit:
                  description: How long the team's pods may run, such as 4h or 3d. Services get no limit.
                  type: object
                  properties:
                    default: {x-kubernetes-int-or-string: true, description: For a pod without orslot.io/time-limit.}
                    max: {x-kubernetes-int-or-string: true, description: No pod runs longer.}
                shareBy:
                  description: A pod label. Within the team, its values take turns by recent use.
                  type: string
                  maxLength: 317
                  pattern: '^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$'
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
                refill:
                  description: Raises the balance to so many credits as each period begins, in UTC.
                  type: object
                  required: [credits, every]
                  properties:
                    credits: {type: number, minimum: 0, maximum: 9000000000000}
                    every: {type: string, enum: [day, week, month]}
                maxDebt:
                  description: The debt past which the team's pods are evicted.
                  type: number
                  minimum: 0
                  maximum: 9000000000000
                whenEmpty:
                  description: >-
                    What a pod does that the balance cannot cover. Hold waits for credits. Yield
                    runs on room that no funded pod wants. Borrow does too, and is evicted when one
                    does want it.
                  type: string
                  enum: [Hold, Yield, Borrow]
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
              description: Written by orslot. All numbers are credits.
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
                  description: All that the rate and the refills have added.
                  type: number
                recentUse:
                  description: Use, decayed with the configured half-life.
                  type: number
                asOf:
                  description: The moment up to which accrual and use are counted.
                  type: string
                  format: date-time
                  pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$'
                inUse:
                  description: What the team holds, with the teams below it.
                  type: object
                  additionalProperties: {type: string}
                borrowed:
                  description: The part of that beyond its guarantee.
                  type: object
                  additionalProperties: {type: string}
                shown:
                  description: The guarantee, the limit, and what is in use and borrowed, in words for each rule.
                  type: object
                  additionalProperties: {type: array, items: {type: string}}
                brief:
                  description: The same, cut to fit kubectl's columns.
                  type: object
                  additionalProperties: {type: string}
                recentUseBy:
                  description: The recent use of each value of the shareBy label, for the hundred that have used most.
                  type: object
                  additionalProperties: {type: number}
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
