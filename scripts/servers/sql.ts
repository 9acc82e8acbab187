import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { provide } from './programs.js';
import { freePort, ServerProcess, type Server } from './server-process.js';

const POSTGRES = { binary: 'postgres', debian: 'postgresql', conda: 'postgresql', variable: 'DATABASE_URL' };
const MARIADB = {
  binary: 'mariadbd',
  debian: 'mariadb-server-core',
  conda: 'mariadb',
  variable: 'MARIADB_URL',
};

export async function startPostgres(): Promise<Server> {
  const program = provide(POSTGRES);
  const server = new ServerProcess(program, 'SIGQUIT');
  const initdb = join(dirname(realpathSync(program.path)), 'initdb');
  server.prepare(initdb, [
    '-D',
    'data',
    '-U',
    'postgres',
    '--auth=trust',
    '--encoding=UTF8',
    '--no-locale',
    '--no-sync',
  ]);
  const port = await freePort();
  const settings = [
    'listen_addresses=127.0.0.1',
    'unix_socket_directories=',
    'max_connections=500',
    `port=${port}`,
  ];
  await server.start(
    ['-D', 'data', ...settings.flatMap((setting) => ['-c', setting])],
    /ready to accept connections/,
  );
  return { url: `postgres://postgres@127.0.0.1:${port}/postgres`, stop: () => server.stop() };
}

export async function startMariaDb(): Promise<Server> {
  const server = new ServerProcess(provide(MARIADB));
  server.prepare('mkdir', ['-p', 'data/app']);
  const port = await freePort();
  // With no grant tables there is nothing to install first.
  const settings = [
    ...['no-defaults', 'skip-grant-tables', 'bind-address=127.0.0.1', `port=${port}`, 'max-connections=500'],
    ...[`datadir=${server.folder}/data`, `socket=${server.folder}/socket`, 'character-set-server=utf8mb4'],
  ];
  await server.start(
    settings.map((setting) => `--${setting}`),
    /ready for connections/,
  );
  return { url: `mysql://root@127.0.0.1:${port}/app`, stop: () => server.stop() };
}
