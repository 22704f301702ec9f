# Builds what docs/install.md describes, into dist/.
version: 2
project_name: tidemark

builds:
  - main: ./cmd/broker
    binary: broker
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/tidemarkmq/tidemark/internal/buildinfo.version=v{{ .Version }}"]

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files: [LICENSE, README.md, CHANGELOG.md, broker.toml, docs/*]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    description: Message broker for Apache RocketMQ clients that never guesses a position
    maintainer: Tidemark maintainers
    homepage: https://github.com/tidemarkmq/tidemark
    license: Apache-2.0
    section: net
    dependencies: [passwd, init-system-helpers]
    contents:
      - {src: packaging/debian/broker.toml, dst: /etc/tidemark/broker.toml, type: config, file_info: {mode: 0644}}
      - {src: packaging/debian/tidemark.service, dst: /usr/lib/systemd/system/tidemark.service, file_info: {mode: 0644}}
      - {src: LICENSE, dst: /usr/share/doc/tidemark/copyright}
      - {src: README.md, dst: /usr/share/doc/tidemark/README.md}
      - {src: CHANGELOG.md, dst: /usr/share/doc/tidemark/CHANGELOG.md}
      - {src: broker.toml, dst: /usr/share/doc/tidemark/broker.toml}
      - {src: docs, dst: /usr/share/doc/tidemark/docs}
    scripts:
      postinstall: packaging/debian/postinst
      preremove: packaging/debian/prerm
      postremove: packaging/debian/postrm

checksum:
  name_template: checksums.txt
