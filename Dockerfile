FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# .dockerignore lets only the server's sources through.
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/errata-server ./cmd/server \
    && mkdir /out/data

# The binary carries its own time zones and health check, so it needs only the roots that HTTPS
# sinks and NATS servers are checked against.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /out/errata-server /errata-server
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# This is not loopback, so the server starts only with ERRATA_TOKEN, ERRATA_TOKEN_FILE or --insecure.
ENV ERRATA_LISTEN=:8080
ENV ERRATA_DATA=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["/errata-server", "--health-check"]
ENTRYPOINT ["/errata-server"]
