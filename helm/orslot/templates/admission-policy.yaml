{{- if .Values.admissionPolicy.enabled }}
{{- $name := include "orslot.name" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "orslot.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {{ include "orslot.tenantNamespaces" . }}
    resourceRules:
      # A status update and a Binding can both write a pod's annotations.
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status, pods/resize]}
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings]}
      {{- if not .Values.webhook.enabled }}
      # The webhook strips a new pod of what only orslot may write, which costs the API server less.
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
      {{- end }}
  matchConditions:
    - name: not-exempt
      expression: >-
        !(request.userInfo.username in {{ prepend .Values.admissionPolicy.exemptUsers (printf "system:serviceaccount:%s:%s" .Release.Namespace $name) | toJson }})
  variables:
    # Whoever may write balances gains nothing by breaking these rules.
    - name: trusted
      expression: authorizer.group('orslot.io').resource('allocations').subresource('status').check('patch').allowed()
    - name: after
      expression: object.metadata.?annotations.orValue({})
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: ours
      expression: >-
        variables.after{{ include "orslot.asksForUs" . }} ||
        'orslot.io/state' in variables.after ||
        namespaceObject.metadata.?labels[?'orslot.io/managed'].orValue('') == 'true'
    - name: gated
      expression: object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'orslot.io/queue')
  validations:
    - message: only orslot may write the annotations orslot.io/ticket, shape, grant, gpus, state, replacing, wake, worker-count, evicting, cleared, reserved, reserved-in-team and extended
      reason: Forbidden
      expression: >-
        request.operation != 'CREATE' ||
        !variables.after.exists(k, k.matches('^orslot[.]io/(ticket|shape|grant|gpus|state|replacing|wake|worker-count|evicting|cleared|reserved|reserved-in-team|extended)$')) ||
        variables.trusted
    - message: or_slot and the orslot.io/ annotations are fixed once a pod exists
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' ||
        [variables.before, variables.after].all(annotations, annotations.all(k,
          !(k == 'or_slot' || k.startsWith('orslot.io/')) || k == 'orslot.io/extended' ||
          variables.before[?k] == variables.after[?k])) ||
        variables.trusted
    - message: only an administrator, who may bump, can extend a time limit
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' ||
        variables.before[?'orslot.io/extended'] == variables.after[?'orslot.io/extended'] ||
        variables.trusted || {{ include "orslot.mayBump" . }}
    - message: a Binding may not give a pod an or_slot or orslot.io/ annotation
      reason: Forbidden
      expression: >-
        request.kind.kind != 'Binding' ||
        !variables.after.exists(k, k == 'or_slot' || k.startsWith('orslot.io/')) ||
        variables.trusted
    - message: only orslot may remove the scheduling gate orslot.io/queue
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' || variables.gated ||
        !oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'orslot.io/queue') ||
        variables.trusted
    - message: this pod has the resources that orslot granted and charges for, so it cannot be resized
      reason: Forbidden
      expression: request.?subResource.orValue('') != 'resize' || !variables.ours || variables.trusted
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "orslot.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
