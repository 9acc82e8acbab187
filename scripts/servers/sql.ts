import { realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { provide, provideFromConda } from './programs.js';
import { freePort, ServerProcess, type Server } from './server-process.js';

const POSTGRES = { binary: 'postgres', debian: 'postgresql', conda: 'postgresql', variable: 'DATABASE_URL' };
const MARIADB = {
  binary: 'mariadbd',
  debian: 'mariadb-server-core',
  conda: 'mariadb',
  variable: 'MARIADB_URL',
};

/** A private SQL server. */
export interface SqlServer extends Server {
  /** Ends the server with no clean shutdown, and starts it again on its files. */
  restart(): Promise<void>;
}

async function launch(server: ServerProcess, url: string, args: string[], ready: RegExp): Promise<SqlServer> {
  const restart = async (): Promise<void> => {
    await server.kill();
    await server.start(args, ready);
  };
  await restart();
  return { url, restart, stop: () => server.stop() };
}

export async function startPostgres(): Promise<SqlServer> {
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
  const args = ['-D', 'data', ...settings.flatMap((setting) => ['-c', setting])];
  return launch(
    server,
    `postgres://postgres@127.0.0.1:${port}/postgres`,
    args,
    /ready to accept connections/,
  );
}

export function startMariaDb(): Promise<SqlServer> {
  const program = provide(MARIADB);
  const server = new ServerProcess(program);
  server.prepare('mkdir', ['-p', 'data/app']);
  // InnoDB recovers from a crash only once its files have been through a clean shutdown.
  server.prepare(program.path, ['--no-defaults', '--bootstrap', `--datadir=${server.folder}/data`]);
  // With no grant tables there is nothing to install first.
  return launchMysqlFamily(server, 'app', ['skip-grant-tables']);
}

export function startMySql(): Promise<SqlServer> {
  const program = provideFromConda('mysqld', 'mysql-server=8');
  const server = new ServerProcess(program);
  server.prepare(program.path, ['--no-defaults', '--initialize-insecure', `--datadir=${server.folder}/data`]);
  return launchMysqlFamily(server, 'mysql', ['mysqlx=OFF', 'skip-log-bin']);
}

async function launchMysqlFamily(server: ServerProcess, database: string, own: string[]): Promise<SqlServer> {
  const port = await freePort();
  const settings = [
    ...['no-defaults', 'bind-address=127.0.0.1', `port=${port}`, 'max-connections=500', ...own],
    ...[`datadir=${server.folder}/data`, `socket=${server.folder}/socket`, 'character-set-server=utf8mb4'],
  ];
  const args = settings.map((setting) => `--${setting}`);
  return launch(server, `mysql://root@127.0.0.1:${port}/${database}`, args, /ready for connections/);
}
