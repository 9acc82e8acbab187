import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { provide, provideFromConda, type Installed } from './programs.js';
import { clientOptions, listenSettings, type Security } from './security.js';
import { freePort, ServerProcess, type Server } from './server-process.js';

const REDIS = {
  binary: 'redis-server',
  debian: 'redis-server',
  conda: 'redis-server',
  variable: 'REDIS_URL',
};

export const redisProgram = (): Installed => provide(REDIS);
export const redis8Program = (): Installed => provideFromConda('redis-server', 'redis-server=8');
export const valkeyProgram = (): Installed => provideFromConda('valkey-server', 'valkey-server');

/** A private Redis, which may be killed, frozen and rolled back. */
export class RedisServer implements Server {
  readonly url: string;
  private readonly dump: string;

  private constructor(
    readonly port: number,
    private readonly settings: string[],
    private readonly process: ServerProcess,
    private readonly security: Security,
  ) {
    this.dump = join(process.folder, 'dump.rdb');
    this.url = `redis://127.0.0.1:${port}`;
  }

  static async start(
    settings: string[] = [],
    program = redisProgram(),
    security: Security = {},
  ): Promise<RedisServer> {
    const server = new RedisServer(await freePort(), settings, new ServerProcess(program), security);
    await server.restart();
    return server;
  }

  /** Runs one command on a connection of its own. */
  async command(name: string, ...args: (string | number)[]): Promise<unknown> {
    const options = { ...clientOptions(this.security), retryStrategy: null, enableReadyCheck: false };
    const client = new Redis(this.url, options).on('error', () => undefined);
    return client.call(name, ...args).finally(() => client.disconnect());
  }

  async snapshot(): Promise<Buffer> {
    await this.command('SAVE');
    return readFileSync(this.dump);
  }

  /** Kills the server if it runs, and starts it from the snapshot, or empty. */
  async restart(snapshot?: Buffer): Promise<void> {
    await this.kill();
    rmSync(this.dump, { force: true });
    if (snapshot) writeFileSync(this.dump, snapshot);
    const listen = listenSettings(this.security, this.port, this.process.folder);
    const args = listen.flatMap(([name, value]) => [`--${name}`, value]);
    args.push('--masterauth', this.security.password ?? '', '--save', '', ...this.settings);
    await this.process.start(args, /Ready to accept connections/);
  }

  kill(): Promise<void> {
    return this.process.kill();
  }

  freeze(): void {
    this.process.signal('SIGSTOP');
  }

  thaw(): void {
    this.process.signal('SIGCONT');
  }

  stop(): Promise<void> {
    return this.process.stop();
  }
}
