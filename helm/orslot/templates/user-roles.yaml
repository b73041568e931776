{{- /* These add to Kubernetes' own roles. None has `create` on bumps, which is for cluster administrators. */}}
{{- $name := include "orslot.name" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels: {{- include "orslot.labelsWith" (list . (dict "rbac.authorization.k8s.io/aggregate-to-view" "true")) | nindent 4 }}
rules:
  - {apiGroups: [orslot.io], resources: [reports, histories, holds, bumps], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels: {{- include "orslot.labelsWith" (list . (dict "rbac.authorization.k8s.io/aggregate-to-edit" "true")) | nindent 4 }}
rules:
  - {apiGroups: [orslot.io], resources: [holds], verbs: [create, update, patch, delete]}
