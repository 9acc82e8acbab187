// An app with one route that is guarded and one that is not, in a process of its own.
import 'reflect-metadata';
import { subscribe } from 'node:diagnostics_channel';
import { ThrottlerStorageRedisService } from '@nest-lab/throttler-storage-redis';
import { Controller, Get, Module, UseGuards, type DynamicModule, type Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { ThrottlerGuard, ThrottlerModule, type ThrottlerStorage } from '@nestjs/throttler';
import { RateLimit, RedisToolkitModule } from 'nestjs-redis-toolkit';
import { RedisThrottlerStorage } from 'nestjs-redis-toolkit/throttler';
import { Stage } from '../stage.js';

export interface ServerOptions {
  readonly guard: 'RateLimit' | 'our storage' | 'their storage';
  readonly platform: 'Fastify' | 'Express';
  readonly autoPipelining?: boolean;
}

/** What the server has seen since it was last asked. */
export interface Tally {
  batches: number;
  calls: number;
}

const LIMIT = 1e9;
const WINDOW_SECONDS = 600;

function limiter({ guard, autoPipelining }: ServerOptions): [DynamicModule, Type] {
  const stage = new Stage(0, 0);
  const { prefix } = stage;
  if (guard === 'RateLimit') {
    return [
      RedisToolkitModule.forRoot({ skipChecks: true, prefix, redis: stage.redisSource() }),
      RateLimit(LIMIT, WINDOW_SECONDS),
    ];
  }
  const storage: ThrottlerStorage =
    guard === 'our storage'
      ? new RedisThrottlerStorage(stage.redisSource(), { prefix })
      : new ThrottlerStorageRedisService(stage.redis(autoPipelining));
  const throttlers = [{ limit: LIMIT, ttl: WINDOW_SECONDS * 1000 }];
  return [ThrottlerModule.forRoot({ throttlers, storage }), ThrottlerGuard];
}

async function serve(options: ServerOptions): Promise<void> {
  const [module, guard] = limiter(options);

  @Controller()
  class Routes {
    @Get('guarded')
    @UseGuards(guard)
    guarded(): object {
      return { ok: true };
    }

    @Get('unguarded')
    unguarded(): object {
      return { ok: true };
    }
  }

  @Module({ imports: [module], controllers: [Routes] })
  class ServerModule {}

  let tally: Tally = { batches: 0, calls: 0 };
  subscribe('nestjs-redis-toolkit:batch', (batch) => {
    tally.batches++;
    tally.calls += (batch as { calls: number }).calls;
  });
  process.on('message', () => {
    process.send!(tally);
    tally = { batches: 0, calls: 0 };
  });
  process.on('disconnect', () => process.exit());

  const adapter = options.platform === 'Fastify' ? new FastifyAdapter() : new ExpressAdapter();
  const app = await NestFactory.create(ServerModule, adapter, { logger: ['error', 'warn'] });
  await app.listen(0, '127.0.0.1');
  process.send!(await app.getUrl());
}

void serve(JSON.parse(process.argv[2]!) as ServerOptions);
