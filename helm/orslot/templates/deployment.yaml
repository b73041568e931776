{{- $name := include "orslot.name" . }}
{{- $probes := list "startupProbe" "livenessProbe" "readinessProbe" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "orslot.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "orslot.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "orslot.selector" . | fromYaml) (include "orslot.podLabels" . | fromYaml) | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum }}
        kubectl.kubernetes.io/default-container: orslot
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "orslot.podSettings" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "orslot.selector" . | nindent 14 }}
      containers:
        - name: orslot
          {{- include "orslot.image" . | nindent 10 }}
          args:
            - serve
            - --config=/etc/orslot/config/orslot.yaml
            - --listen=127.0.0.1:8888
            - --metrics-listen=:9090
            - --leader-elect
            {{- if .Values.webhook.enabled }}
            - --webhook-listen=:{{ .Values.webhook.port }}
            - --tls-cert=/etc/orslot/tls/tls.crt
            - --tls-key=/etc/orslot/tls/tls.key
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: metrics, containerPort: 9090}
            {{- if .Values.webhook.enabled }}
            - {name: webhook, containerPort: {{ .Values.webhook.port }}}
            {{- end }}
          {{- range $probes }}
          {{- include "orslot.field" (list $ .) | nindent 10 }}
          {{- end }}
          lifecycle:
            # The Service stops sending webhook calls before the server stops taking them.
            preStop: {sleep: {seconds: 3}}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- include "orslot.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/orslot/config, readOnly: true}
            {{- if .Values.webhook.enabled }}
            - {name: tls, mountPath: /etc/orslot/tls, readOnly: true}
            {{- end }}
        - name: kube-scheduler
          image: {{ include "orslot.kubeSchedulerImage" . | quote }}
          command: [kube-scheduler]
          args:
            - --config=/etc/orslot/config/kube-scheduler.yaml
            # Its port only serves probes, so it needs no client CA from kube-system.
            - --authentication-skip-lookup
            {{- range .Values.kubeScheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- range $probes }}
          {{- include "orslot.field" (list $ "kubeScheduler" .) | nindent 10 }}
          {{- end }}
          resources: {{- toYaml .Values.kubeScheduler.resources | nindent 12 }}
          {{- include "orslot.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/orslot/config, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- if .Values.webhook.enabled }}
        - name: tls
          secret: {secretName: {{ $name }}-tls}
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "orslot.metadata" . | nindent 2 }}
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "orslot.selector" . | nindent 6 }}
{{- end }}
