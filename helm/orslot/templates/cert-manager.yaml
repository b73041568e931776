{{- if and .Values.webhook.enabled (eq .Values.webhook.certificate.source "cert-manager") }}
{{- $name := include "orslot.name" . }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "orslot.metadata" . | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ include "orslot.serviceHost" . }}]
  issuerRef: {{ .Values.webhook.certificate.issuerRef | default (dict "name" $name) | toJson }}
{{- if not .Values.webhook.certificate.issuerRef }}
---
# A long-lived CA, so that renewing the serving certificate leaves the webhooks' caBundle valid.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "orslot.metadata" . | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "orslot.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 87600h
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "orslot.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
