# Three Errata nodes on three NATS servers, on one machine, to try a cluster. See docs/cluster.md.
#   NATS_PASSWORD=… ERRATA_TOKEN=… docker compose -f deploy/compose.yaml up --build
# The password goes into URLs, so keep it to letters and digits.
name: errata

x-nats: &nats
  image: nats:2.15
  command: [-c, /etc/nats/errata.conf]
  restart: unless-stopped

x-nats-settings: &nats-settings
  NATS_PASSWORD: '"${NATS_PASSWORD:?}"'
  NATS_DATA: '"/data"'
  NATS_LISTEN: '"0.0.0.0:4222"'
  NATS_ROUTE_LISTEN: '"0.0.0.0:6222"'
  NATS_ROUTE_1: '"nats://route:${NATS_PASSWORD}@nats1:6222"'
  NATS_ROUTE_2: '"nats://route:${NATS_PASSWORD}@nats2:6222"'
  NATS_ROUTE_3: '"nats://route:${NATS_PASSWORD}@nats3:6222"'

x-errata: &errata
  build: ..
  depends_on: [nats1, nats2, nats3]
  restart: unless-stopped

x-errata-settings: &errata-settings
  ERRATA_TOKEN: ${ERRATA_TOKEN:?}
  ERRATA_NATS: nats://errata:${NATS_PASSWORD}@nats1:4222,nats://errata:${NATS_PASSWORD}@nats2:4222,nats://errata:${NATS_PASSWORD}@nats3:4222

services:
  nats1:
    <<: *nats
    environment: {<<: *nats-settings, NATS_NAME: nats1}
    volumes: ["./nats.conf:/etc/nats/errata.conf:ro", "nats1:/data"]
  nats2:
    <<: *nats
    environment: {<<: *nats-settings, NATS_NAME: nats2}
    volumes: ["./nats.conf:/etc/nats/errata.conf:ro", "nats2:/data"]
  nats3:
    <<: *nats
    environment: {<<: *nats-settings, NATS_NAME: nats3}
    volumes: ["./nats.conf:/etc/nats/errata.conf:ro", "nats3:/data"]
  errata1:
    <<: *errata
    environment: {<<: *errata-settings, ERRATA_ADVERTISE: "http://errata1:8080"}
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["errata1:/data"]
  errata2:
    <<: *errata
    environment: {<<: *errata-settings, ERRATA_ADVERTISE: "http://errata2:8080"}
    ports: ["127.0.0.1:8082:8080"]
    volumes: ["errata2:/data"]
  errata3:
    <<: *errata
    environment: {<<: *errata-settings, ERRATA_ADVERTISE: "http://errata3:8080"}
    ports: ["127.0.0.1:8083:8080"]
    volumes: ["errata3:/data"]

volumes: {nats1: {}, nats2: {}, nats3: {}, errata1: {}, errata2: {}, errata3: {}}
