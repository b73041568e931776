{{- $name := include "orslot.name" . }}
{{- $election := dict "lease" $name "namespace" .Release.Namespace "followScheduler" true }}
{{- $election = merge $election .Values.leaderElection }}
{{- $config := dict "leaderElection" $election }}
{{- if ne (include "orslot.ownPriorityClass" .) "orslot" }}
{{- $_ := set $config "ownPriorityClass" (include "orslot.ownPriorityClass" .) }}
{{- end }}
{{- with .Values.webhook.takeResources }}
{{- $_ := set $config "takeResources" . }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "orslot.metadata" . | nindent 2 }}
data:
  orslot.yaml: |
    {{- merge $config .Values.config | toYaml | nindent 4 }}
  kube-scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    clientConnection:
      qps: {{ .Values.kubeScheduler.qps }}
      burst: {{ .Values.kubeScheduler.burst }}
    leaderElection:
      leaderElect: true
      resourceName: {{ $name }}-kube-scheduler
      resourceNamespace: {{ .Release.Namespace | quote }}
      {{- toYaml .Values.leaderElection | nindent 6 }}
    profiles:
      - schedulerName: {{ .Values.config.schedulerName | quote }}
    extenders:
      - urlPrefix: http://127.0.0.1:8888
        filterVerb: filter
        prioritizeVerb: prioritize
        bindVerb: bind
        preemptVerb: preempt
        {{- if .Values.config.narrowFilter }}
        # Only pods with soft preferences are scored, and those should count for more than ours.
        weight: 1
        {{- else }}
        # One point of orslot's outweighs all of kube-scheduler's own scores.
        weight: 150
        {{- end }}
        nodeCacheCapable: true
        # If true, a bind that orslot refused would go to the default binder.
        ignorable: false
        # A group's first members wait in bind while the rest are being created.
        httpTimeout: 2m
