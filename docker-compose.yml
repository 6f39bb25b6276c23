# A trial of the whole system on one machine. See docs/deploy.md.
name: theta

x-theta: &theta
  build:
    context: .
    dockerfile: deploy/Dockerfile
  read_only: true
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    topic:
      condition: service_completed_successfully

x-worker: &worker
  <<: *theta
  command: run --config /etc/theta/theta.toml
  volumes: ["./deploy/compose:/etc/theta:ro"]
  environment:
    SLACK_URL: ${SLACK_URL:-}
  mem_limit: 1g
  stop_grace_period: 30s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request; urllib.request.urlopen("http://127.0.0.1:9471/readyz")
    interval: 10s
    start_period: 60s

services:
  kafka:
    image: &kafka apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 15s
      timeout: 15s
      start_period: 60s

  topic:
    image: *kafka
    entrypoint: /opt/kafka/bin/kafka-topics.sh
    command: >-
      --bootstrap-server kafka:19092 --create --if-not-exists --topic observations --partitions 6
      --config retention.ms=86400000
    depends_on:
      kafka:
        condition: service_healthy

  # Six regions at θ = 0.12. After two minutes the first goes to 0.3.
  feed:
    <<: *theta
    command: >-
      sample -b kafka:19092 -t observations --theta 0.12 --streams 6 --rate 600
      --shift-to 0.3 --shift-after 2m

  # Add more with: docker compose up -d --scale worker=3
  worker: *worker

  # One more worker of the same group, with a fixed port. Any worker shows every stream.
  page:
    <<: *worker
    ports: ["127.0.0.1:9471:9471"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./deploy/alertmanager:/etc/alertmanager:ro"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone may look, and nobody may sign in.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/theta.json
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/theta.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/theta.yml:ro
      - ./deploy/grafana/theta.json:/etc/grafana/dashboards/theta.json:ro
