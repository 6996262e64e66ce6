# Three routers that are one cluster, on three nats-servers:
#   ADMIN_TICKET=... docker compose -f packaging/container/compose.yaml up --build
# The routers listen on this machine's ports 8081, 8082 and 8083.

x-nats: &nats
  build:
    context: ../..
    dockerfile: packaging/container/Containerfile
    target: nats
  restart: unless-stopped
  networks: [nats]
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:8222/healthz?js-enabled-only=true"]
    interval: 2s
    timeout: 3s
    start_period: 20s

x-router: &router
  build:
    context: ../..
    dockerfile: packaging/container/Containerfile
    target: router
  restart: unless-stopped
  # A node that stops lets backlogs drain, and hands its parked sessions to the others.
  stop_grace_period: 30s
  networks: [default, nats]
  environment:
    ADMIN_TICKET: "${ADMIN_TICKET:?choose a ticket for the user admin}"
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:8080/readyz"]
    interval: 5s
    timeout: 3s
    start_period: 60s
  depends_on:
    nats-c: { condition: service_healthy }

services:
  # These start one after another. Servers of 2.10 that first start at the same moment may never
  # give one of them a replica.
  nats-a:
    <<: *nats
    command: [--config, /etc/nats.conf, --name, nats-a]
    volumes: ["nats-a:/data"]

  nats-b:
    <<: *nats
    command: [--config, /etc/nats.conf, --name, nats-b]
    volumes: ["nats-b:/data"]
    depends_on:
      nats-a: { condition: service_healthy }

  nats-c:
    <<: *nats
    command: [--config, /etc/nats.conf, --name, nats-c]
    volumes: ["nats-c:/data"]
    depends_on:
      nats-b: { condition: service_healthy }

  a:
    <<: *router
    command:
      - --config=/etc/spillway/spillway.toml
      - --set=cluster.node=a
      - --set=cluster.nats=nats://nats-a:4222,nats://nats-b:4222,nats://nats-c:4222
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["router-a:/data"]

  b:
    <<: *router
    command:
      - --config=/etc/spillway/spillway.toml
      - --set=cluster.node=b
      - --set=cluster.nats=nats://nats-b:4222,nats://nats-c:4222,nats://nats-a:4222
    ports: ["127.0.0.1:8082:8080"]
    volumes: ["router-b:/data"]

  c:
    <<: *router
    command:
      - --config=/etc/spillway/spillway.toml
      - --set=cluster.node=c
      - --set=cluster.nats=nats://nats-c:4222,nats://nats-a:4222,nats://nats-b:4222
    ports: ["127.0.0.1:8083:8080"]
    volumes: ["router-c:/data"]

networks:
  nats:
    internal: true

volumes:
  nats-a:
  nats-b:
  nats-c:
  router-a:
  router-b:
  router-c:
