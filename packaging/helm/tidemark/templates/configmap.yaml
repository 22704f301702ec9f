apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tidemark.name" . }}
  labels: {{- include "tidemark.labels" . | nindent 4 }}
data:
  broker.toml: | {{- include "tidemark.config" . | trim | nindent 4 }}
