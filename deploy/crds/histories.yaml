apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: histories.orslot.io
spec:
  group: orslot.io
  scope: Namespaced
  names: {kind: History, listKind: HistoryList, plural: histories, singular: history}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: As-Of, type: date, jsonPath: .asOf}
      schema:
        openAPIV3Schema:
          description: A namespace's last runs. orslot writes it. Read it with `orslot history`.
          type: object
          required: [v]
          properties:
            v:
              description: The version of the format of `runs`.
              type: integer
            asOf: {type: string, format: date-time}
            runs:
              description: A line for each run, with tabs between its cells.
              type: string
