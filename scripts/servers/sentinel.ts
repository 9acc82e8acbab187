import { writeFileSync, chmodSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';

import { redisProgram, RedisServer } from './redis.js';
import { clientOptions, listenSettings, type Security } from './security.js';
import { freePort, ServerProcess } from './server-process.js';
import { isInSync, isMaster, QUICK_SYNC, until, type Address, type Topology } from './topology.js';

const NAME = 'main';

/** A master, a replica and one Sentinel. */
export class SentinelGroup implements Topology {
  readonly address: Address;

  private constructor(
    readonly servers: RedisServer[],
    private readonly sentinel: ServerProcess,
    private readonly port: number,
    private readonly security: Security,
  ) {
    const { password, tls } = clientOptions(security);
    const toSentinel = {
      sentinelPassword: password,
      sentinelTLS: tls,
      enableTLSForSentinelMode: Boolean(tls),
    };
    this.address = {
      options: { sentinels: [{ host: '127.0.0.1', port }], name: NAME, password, tls, ...toSentinel },
    };
  }

  static async start(program = redisProgram(), security: Security = {}): Promise<SentinelGroup> {
    const [master, replica] = [
      await RedisServer.start(QUICK_SYNC, program, security),
      await RedisServer.start(QUICK_SYNC, program, security),
    ];
    await replica.command('REPLICAOF', '127.0.0.1', master.port);
    await until('the replica is in sync', () => isInSync(replica));

    const [sentinel, port] = [new ServerProcess(program), await freePort()];
    const file = join(sentinel.folder, 'sentinel.conf');
    const settings = [
      `monitor ${NAME} 127.0.0.1 ${master.port} 1`,
      `down-after-milliseconds ${NAME} 2000`,
      `failover-timeout ${NAME} 2000`,
      ...(security.password ? [`auth-pass ${NAME} ${security.password}`] : []),
    ];
    const listen = listenSettings(security, port, sentinel.folder).map((setting) => setting.join(' '));
    writeFileSync(file, [...listen, ...settings.map((line) => `sentinel ${line}`), ''].join('\n'));
    // Sentinel rewrites the file, and may run as another user. Its folder is private.
    chmodSync(file, 0o666);
    await sentinel.start([file, '--sentinel'], /\+slave/);
    return new SentinelGroup([master, replica], sentinel, port, security);
  }

  /** The server that Sentinel now gives to clients. */
  async master(): Promise<RedisServer> {
    const [, port] = (await this.command('GET-MASTER-ADDR-BY-NAME', NAME)) as string[];
    return this.servers.find((server) => server.port === Number(port))!;
  }

  async masters(): Promise<RedisServer[]> {
    return [await this.master()];
  }

  /** Promotes the replica. The old master goes on taking writes until Sentinel demotes it, seconds later. */
  async failOver(): Promise<void> {
    const old = await this.master();
    await until('Sentinel starts a failover', async () => (await this.command('FAILOVER', NAME)) === 'OK');
    await this.replaced(old);
  }

  /** Kills the master, and starts it again as an empty replica once Sentinel has replaced it. */
  async crashMaster(): Promise<void> {
    const old = await this.master();
    await old.kill();
    await this.replaced(old);
    await old.restart();
    await this.settle();
  }

  /** Makes the other server a replica of the master, without waiting for Sentinel to. */
  async settle(): Promise<void> {
    await until('Sentinel is at rest', async () => {
      const fields = (await this.command('MASTER', NAME)) as string[];
      return fields[fields.indexOf('flags') + 1] === 'master';
    });
    const master = await this.master();
    const other = this.servers.find((server) => server !== master)!;
    await other.command('REPLICAOF', '127.0.0.1', master.port);
    await until('the replica is in sync', () => isInSync(other));
  }

  async stop(): Promise<void> {
    await Promise.all([this.sentinel, ...this.servers].map((server) => server.stop()));
  }

  private replaced(old: RedisServer): Promise<void> {
    return until('the replica is promoted', async () => {
      const master = await this.master();
      return master !== old && isMaster(master);
    });
  }

  private command(...args: string[]): Promise<unknown> {
    const client = new Redis(this.port, '127.0.0.1', {
      ...clientOptions(this.security),
      enableReadyCheck: false,
      protocol: 2,
    });
    return client.call('SENTINEL', ...args).finally(() => client.disconnect());
  }
}
