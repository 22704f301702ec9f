# docs/kubernetes.md explains these values.

# Required. No image is published: build the repository's Dockerfile, and push it.
image: ""
imagePullSecrets: []

# 1 or 3.
nodes: 1

# Secrets that you have made. Each of their keys is a file beside broker.toml.
secrets: [tidemark]

# broker.toml, as YAML. The chart adds the data directory, the addresses and the peers.
config:
  admin:
    token_file: admin.token
  acl:
    sealing_key_file: sealing.key
    user:
      admin: {secret_file: admin.secret, admin: true}

# Programs to copy into /plugins, as in {name: mine, image: registry.example.com/mine:1, path: /mine}.
plugins: []

# Each node's volume. Kubernetes does not let an upgrade change these.
volume:
  size: 20Gi
  storageClass: "" # the cluster's default

service:
  type: ClusterIP
  host: "" # the name or address at which clients reach the Service, if not its name in the cluster
  annotations: {}
clusterDomain: cluster.local

# With limits.memory, the broker takes three quarters of that as its memory.budget. Without, it may take up to 4 GiB under load.
resources:
  requests: {cpu: 500m, memory: 1Gi}

# These go into the pods as they are.
env: []
serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {} # by default, three nodes need three machines
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
