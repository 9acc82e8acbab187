# The servers of `npm run test:container`. Docker chooses a free loopback port for each.
services:
  redis:
    image: redis:7
    ports: ['127.0.0.1::6379']
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 1s
      retries: 60

  postgres:
    image: postgres:15
    environment:
      POSTGRES_HOST_AUTH_METHOD: trust
    ports: ['127.0.0.1::5432']
    healthcheck:
      # Over TCP, because the image first runs a temporary server on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 1s
      retries: 60

  mariadb:
    image: mariadb:10.11
    environment:
      MARIADB_ALLOW_EMPTY_ROOT_PASSWORD: 'yes'
      MARIADB_DATABASE: app
    ports: ['127.0.0.1::3306']
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 1s
      retries: 60
