# The one address of all clients. Any node that is ready serves them.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tidemark.name" . }}
  labels: {{- include "tidemark.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tidemark.selector" . | nindent 4 }}
  ports:
    - {name: name-server, port: 9876, targetPort: name-server}
    - {name: broker, port: 10911, targetPort: broker}
    - {name: vip, port: 10909, targetPort: vip}
    # A mesh must pass these on as bytes, as it does the others.
    - {name: grpc, port: 8081, targetPort: grpc, appProtocol: tcp}
---
# Each node's own name. Nodes must find each other before any can be ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tidemark.name" . }}-nodes
  labels: {{- include "tidemark.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tidemark.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 8091, targetPort: admin}
    - {name: peers, port: 10912, targetPort: peers}
