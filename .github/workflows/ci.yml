name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  e2e:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    # The same servers as in compose.yaml.
    services:
      redis:
        image: redis:7
        ports: ['6379']
        options: --health-cmd "redis-cli ping" --health-interval 1s --health-retries 60
      postgres:
        image: postgres:15
        env:
          POSTGRES_HOST_AUTH_METHOD: trust
        ports: ['5432']
        options: >-
          --health-cmd "pg_isready --host 127.0.0.1 --username postgres"
          --health-interval 1s --health-retries 60
      mariadb:
        image: mariadb:10.11
        env:
          MARIADB_ALLOW_EMPTY_ROOT_PASSWORD: 'yes'
          MARIADB_DATABASE: app
        ports: ['3306']
        options: >-
          --health-cmd "healthcheck.sh --connect --innodb_initialized"
          --health-interval 1s --health-retries 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
          cache: npm
      - run: npm run setup
      - run: npm run jest -- --selectProjects e2e
        env:
          REDIS_URL: redis://127.0.0.1:${{ job.services.redis.ports['6379'] }}
          DATABASE_URL: postgres://postgres@127.0.0.1:${{ job.services.postgres.ports['5432'] }}/postgres
          MARIADB_URL: mysql://root@127.0.0.1:${{ job.services.mariadb.ports['3306'] }}/app

  # The other tests kill and restore their servers, so they start their own.
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 26
          cache: npm
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends lua-check
      - run: .ci/run
