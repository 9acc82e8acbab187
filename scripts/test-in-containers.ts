// Runs the e2e suite against the containers of compose.yaml, which it starts and removes.
import { execFileSync, spawnSync } from 'node:child_process';

function compose(...args: string[]): string {
  const project = ['--project-name', `redis-toolkit-test-${process.pid}`];
  return execFileSync('docker', ['compose', ...project, ...args], {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  }).trim();
}

if (spawnSync('docker', ['info']).status !== 0) {
  console.error('This command needs a running Docker engine. `npm test` runs the same suite without one.');
  process.exit(1);
}

// Ctrl-C reaches the child processes; this one stays to remove the containers.
process.on('SIGINT', () => undefined);

try {
  compose('up', '--detach', '--wait');
  const env = {
    ...process.env,
    REDIS_URL: `redis://${compose('port', 'redis', '6379')}`,
    DATABASE_URL: `postgres://postgres@${compose('port', 'postgres', '5432')}/postgres`,
    MARIADB_URL: `mysql://root@${compose('port', 'mariadb', '3306')}/app`,
  };
  process.exitCode =
    spawnSync('npm', ['run', 'jest', '--', '--selectProjects', 'e2e'], { env, stdio: 'inherit' }).status ?? 1;
} finally {
  compose('down', '--volumes');
}
