import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { provide, type Program } from './programs.js';
import { freePort, ServerProcess, type Server } from './server-process.js';

const RABBITMQ: Program = {
  binary: 'rabbitmq-server',
  debian: 'rabbitmq-server',
  conda: 'rabbitmq-server',
  variable: 'AMQP_URL',
  relocate(unpacked, root) {
    // Debian's `erl` is a script that names Erlang's folder. It is missing when the machine has Erlang.
    const erl = join(unpacked, 'usr/lib/erlang/bin/erl');
    if (existsSync(erl))
      writeFileSync(erl, readFileSync(erl, 'utf8').replaceAll('ROOTDIR=/usr', `ROOTDIR="${root}"/usr`));
  },
};

const NODE = 'rabbit@localhost';

export async function startRabbitMq(): Promise<Server> {
  const { path, env } = provide(RABBITMQ);
  // Started through `env`, since its variables name the folder that the ServerProcess makes.
  const server = new ServerProcess({ path: 'env', env });
  const [port, unusedPort] = await Promise.all([freePort(), freePort()]);
  const variables = {
    RABBITMQ_NODENAME: NODE,
    RABBITMQ_NODE_IP_ADDRESS: '127.0.0.1',
    RABBITMQ_NODE_PORT: port,
    // No file of an installed RabbitMQ is read or written.
    RABBITMQ_CONF_ENV_FILE: join(server.folder, 'env.conf'),
    RABBITMQ_CONFIG_FILE: join(server.folder, 'rabbitmq.conf'),
    RABBITMQ_CONFIG_FILES: join(server.folder, 'conf.d'),
    RABBITMQ_ADVANCED_CONFIG_FILE: join(server.folder, 'advanced.config'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(server.folder, 'plugins'),
    RABBITMQ_MNESIA_BASE: join(server.folder, 'data'),
    RABBITMQ_LOG_BASE: join(server.folder, 'log'),
    RABBITMQ_LOGS: '-',
    // The script then becomes the broker, rather than a parent that SIGKILL would part from it.
    RABBITMQ_ALLOW_INPUT: 'true',
    // No port for other Erlang nodes, and no epmd, a daemon that would outlive the run.
    ERL_FLAGS: `-dist_listen false -start_epmd false -erl_epmd_port ${unusedPort}`,
    ERL_EPMD_PORT: unusedPort,
  };
  const assignments = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  // A node that is named from the start skips RabbitMQ's own set-up, which listens on every address.
  await server.start([...assignments, path, '-noinput', '-sname', NODE], /Server startup complete/);
  return { url: `amqp://guest:guest@127.0.0.1:${port}`, stop: () => server.stop() };
}
