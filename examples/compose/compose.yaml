# Tidemark, with its decisions in Jaeger. See docs/install.md.
name: tidemark
services:
  broker:
    build: ../..
    environment:
      TIDEMARK_ADMIN_TOKEN: ${TIDEMARK_ADMIN_TOKEN:?choose a token for the console}
      TIDEMARK_SECRET: ${TIDEMARK_SECRET:?choose a secret key for clients}
      TIDEMARK_SEALING_KEY: ${TIDEMARK_SEALING_KEY:-}   # only for users that mqadmin stores
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
    ports:
      - 127.0.0.1:9876:9876
      - 127.0.0.1:10909:10909
      - 127.0.0.1:10911:10911
      - 127.0.0.1:8081:8081
      - 127.0.0.1:8091:8091
    volumes:
      - ./broker.toml:/etc/tidemark/broker.toml:ro
      - data:/var/lib/tidemark
    stop_grace_period: 1m
    depends_on: [jaeger]
  jaeger:
    image: jaegertracing/jaeger:2.10.0
    ports:
      - 127.0.0.1:16686:16686
volumes:
  data:
