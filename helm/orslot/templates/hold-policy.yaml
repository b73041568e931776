{{- if .Values.admissionPolicy.enabled }}
{{- $name := print (include "orslot.name" .) "-holds" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "orslot.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: [orslot.io], apiVersions: [v1alpha1], resources: [holds]}
  matchConditions:
    - name: is-an-administrators
      expression: >-
        object != null && 'orslot.io/administrators' in object.metadata.?annotations.orValue({}) ||
        oldObject != null && 'orslot.io/administrators' in oldObject.metadata.?annotations.orValue({})
    # A Hold still goes with its workload, and with its namespace.
    - name: not-kubernetes-itself
      expression: >-
        request.userInfo.username != 'system:kube-controller-manager' &&
        !request.userInfo.username.startsWith('system:serviceaccount:kube-system:')
  validations:
    - message: this is an administrator's Hold, so only someone who may bump can change or release it
      reason: Forbidden
      expression: {{ include "orslot.mayBump" . }}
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
