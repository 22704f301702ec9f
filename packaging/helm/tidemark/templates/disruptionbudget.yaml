{{- /* A single node has none: it could only stop every drain of its machine. */ -}}
{{- if gt (int .Values.nodes) 1 }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "tidemark.name" . }}
  labels: {{- include "tidemark.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "tidemark.selector" . | nindent 6 }}
{{- end }}
