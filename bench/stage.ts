import 'reflect-metadata';
import { randomBytes } from 'node:crypto';
import { Module, type INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { Cluster, Redis } from 'ioredis';
import { RedisToolkitModule } from 'nestjs-redis-toolkit';
import { RedisToolkitTypeOrmModule } from 'nestjs-redis-toolkit/typeorm';
import { databaseType, scratchDatabase } from '../scripts/servers/scratch-database.js';
import { Inputs } from './inputs.js';
import type { Contender, Sample } from './row.js';
import type { Venue } from './settings.js';

// Reading the clock for every call would slow the fastest rows. A prime does not fall in step with batches.
const TIMED_EVERY = 61;
// Below this many calls a second, every call is timed, since a sample would be too small to have a p99.
const SAMPLED_RATE = 50_000;

@Module({})
class BenchModule {}

/** What a row builds its contenders from. */
export class Stage {
  /** Starts every key of this row, the peers' too. */
  readonly prefix = `bench-${randomBytes(3).toString('hex')}`;
  readonly venue = JSON.parse(process.env.BENCH_VENUE!) as Venue;
  readonly redisUrl = this.venue.redisUrl;
  readonly onCluster = this.venue.setting === 'cluster';
  readonly database = databaseType(this.venue.databaseUrl);
  readonly inputs = new Inputs(this.venue.setting);

  private readonly cleanups: (() => unknown)[] = [];
  private readonly observers = this.venue.nodes.map((url) => this.owned(new Redis(url)));

  constructor(
    /** It may change between rounds. */
    public callers: number,
    readonly roundMs: number,
  ) {}

  /** An app with default settings; with `sql`, on a new database. */
  async app({ sql = false } = {}): Promise<INestApplicationContext> {
    const redis = this.redisSource();
    const imports = [RedisToolkitModule.forRoot({ prefix: this.prefix, redis, skipChecks: true })];
    if (sql) {
      const database = await scratchDatabase(this.venue.databaseUrl);
      this.onClose(() => database.stop());
      imports.push(
        TypeOrmModule.forRoot({ type: this.database, url: database.url }),
        RedisToolkitTypeOrmModule.forRoot({ createTables: true }),
      );
    }
    const app = await NestFactory.createApplicationContext(
      { module: BenchModule, imports },
      { logger: ['error', 'warn'] },
    );
    this.onClose(() => app.close());
    return app;
  }

  /** What an app would give the toolkit as its `redis`. */
  redisSource(): string | Redis {
    return this.onCluster ? this.redis() : this.redisUrl;
  }

  /** On a Cluster it is a Cluster's client, which has the same commands. */
  redis(enableAutoPipelining = false): Redis {
    const options = { enableAutoPipelining };
    return this.owned(
      this.onCluster
        ? (new Cluster(this.venue.nodes, options) as unknown as Redis)
        : new Redis(this.redisUrl, options),
    );
  }

  /** MGET, or on a Cluster, where that cannot span slots, a GET for each key. */
  getMany(redis: Redis, keys: string[]): Promise<(string | null)[]> {
    return this.onCluster ? Promise.all(keys.map((key) => redis.get(key))) : redis.mget(keys);
  }

  /** A statement with `?` parameters, as this database takes it. */
  sql(statement: string): string {
    let count = 0;
    return this.database === 'postgres' ? statement.replaceAll('?', () => `$${++count}`) : statement;
  }

  /** A peer on ioredis, once without and once with auto-pipelining. Each gets a key prefix of its own. */
  peers(name: string, create: (name: string, redis: Redis, prefix: string) => Contender): Contender[] {
    return [false, true].map((pipelined) =>
      create(
        pipelined ? `${name}, auto-pipelined` : name,
        this.redis(pipelined),
        `${this.prefix}:${randomBytes(2).toString('hex')}`,
      ),
    );
  }

  /**
   * Each caller awaits one call after another. `call` gets a number that no other call has had, `check` sees
   * every result, and `verify` gets the count of all calls so far when a round ends.
   */
  loop<Result>(
    name: string,
    call: (serial: number) => Promise<Result>,
    {
      check,
      verify,
    }: { check?: (result: Result, serial: number) => boolean; verify?: (calls: number) => unknown },
  ): Contender {
    let calls = 0;
    let timesAll = true;
    const measure = async (): Promise<Sample> => {
      const cpuBefore = await this.redisCpuMicros();
      const [before, start] = [calls, performance.now()];
      const latencies: number[] = [];
      let running = true;
      const timer = setTimeout(() => (running = false), this.roundMs);
      const caller = async (): Promise<void> => {
        while (running) {
          const serial = calls++;
          const began = timesAll || serial % TIMED_EVERY === 0 || serial === before ? performance.now() : 0;
          const result = await call(serial);
          if (check && !check(result, serial))
            throw new Error(`${name} gave a wrong result for call ${serial}`);
          if (!began) continue;
          latencies.push(performance.now() - began);
          // Calls answered from memory never yield to the timer.
          if (began - start > this.roundMs) running = false;
        }
      };
      await Promise.all(Array.from({ length: this.callers }, caller));
      const value = ((calls - before) * 1000) / (performance.now() - start);
      clearTimeout(timer);
      timesAll = value < SAMPLED_RATE;
      const redisMicros = ((await this.redisCpuMicros()) - cpuBefore) / (calls - before);
      await verify?.(calls);
      latencies.sort((a, b) => a - b);
      const [p50, p99] = [0.5, 0.99].map((share) => latencies[Math.floor(share * latencies.length)]);
      return { value, p50, p99, redisMicros };
    };
    return { name, measure };
  }

  onClose(cleanup: () => unknown): void {
    this.cleanups.unshift(cleanup);
  }

  async close(): Promise<void> {
    for (const cleanup of this.cleanups) await cleanup();
  }

  async redisCpuMicros(): Promise<number> {
    const infos = await Promise.all(this.observers.map((observer) => observer.info('cpu')));
    const seconds = infos.join('\n').matchAll(/^used_cpu_(?:sys|user):(\S+)/gm);
    return [...seconds].reduce((sum, [, value]) => sum + Number(value) * 1e6, 0);
  }

  private owned(client: Redis): Redis {
    this.onClose(() => client.disconnect());
    // A failure reaches the caller through its command.
    return client.on('error', () => undefined);
  }
}

export async function withStage<Result>(
  callers: number,
  roundMs: number,
  work: (stage: Stage) => Promise<Result>,
): Promise<Result> {
  const stage = new Stage(callers, roundMs);
  return work(stage).finally(() => stage.close());
}
