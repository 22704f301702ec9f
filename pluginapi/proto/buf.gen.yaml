# Run .ci/proto --write, which installs these generators at pinned versions.
version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=github.com/tidemarkmq/tidemark
  - local: protoc-gen-go-grpc
    out: .
    opt: module=github.com/tidemarkmq/tidemark
