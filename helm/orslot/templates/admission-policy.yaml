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
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        # A status update and a Binding can both write a pod's annotations.
        resources: [pods, pods/status, pods/resize, pods/binding, bindings]
  matchConditions:
    - name: not-exempt
      expression: >-
        !(request.userInfo.username in {{ prepend .Values.admissionPolicy.exemptUsers (printf "system:serviceaccount:%s:%s" .Release.Namespace $name) | toJson }})
    {{- if .Values.webhook.enabled }}
    # Such a pod would pass every rule below, at a cost to the API server for each one created.
    - name: not-just-admitted
      expression: >-
        request.operation != 'CREATE' || request.kind.kind != 'Pod' ||
        !object.metadata.?annotations.orValue({}).exists(k, k in ['orslot.io/or_slot', 'or_slot'])
    {{- end }}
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
        namespaceObject.metadata.?labels[?'orslot.io/managed'].orValue('') == 'true'
    # The webhook has stripped what the creator of such a pod wrote, and added its own.
    - name: admitted
      expression: {{ ternary "request.kind.kind == 'Pod' && variables.ours" "false" .Values.webhook.enabled | quote }}
    - name: gated
      expression: object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'orslot.io/queue')
  validations:
    - message: only orslot may write the annotations orslot.io/ticket, shape, grant, gpus, state, replacing and wake
      reason: Forbidden
      expression: >-
        request.operation != 'CREATE' || variables.admitted ||
        !variables.after.exists(k, k.matches('^orslot[.]io/(ticket|shape|grant|gpus|state|replacing|wake)$')) ||
        variables.trusted
    - message: or_slot and the orslot.io/ annotations are fixed once a pod exists
      reason: Forbidden
      expression: >-
        request.operation != 'UPDATE' ||
        [variables.before, variables.after].all(annotations, annotations.all(k,
          !(k == 'or_slot' || k.startsWith('orslot.io/')) || variables.before[?k] == variables.after[?k])) ||
        variables.trusted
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
