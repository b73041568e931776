{{- /*
This runs after the webhook has gone, so that no pod is gated behind it. The release's account has
gone by then too, hence one of its own.
*/}}
{{- define "orslot.uninstallMetadata" -}}
name: {{ include "orslot.name" . }}-ungate
labels: {{- include "orslot.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if and .Values.webhook.enabled .Values.ungateOnUninstall }}
{{- $name := print (include "orslot.name" .) "-ungate" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "orslot.uninstallMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "orslot.uninstallMetadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "orslot.uninstallMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "orslot.uninstallMetadata" . | nindent 2 }}
spec:
  template:
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: OnFailure
      {{- include "orslot.podSettings" . | nindent 6 }}
      containers:
        - name: ungate
          {{- include "orslot.image" . | nindent 10 }}
          args: [ungate]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- include "orslot.containerSecurity" . | nindent 10 }}
{{- end }}
