import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { TypeOrmModule } from '@nestjs/typeorm';
import { RedisToolkitModule, type Duration } from 'nestjs-redis-toolkit';
import { RedisToolkitTypeOrmModule } from 'nestjs-redis-toolkit/typeorm';
import { databaseType } from '../../scripts/servers/scratch-database.js';
import { clientOf, type Address } from '../../scripts/servers/topology.js';

export interface AppOptions {
  prefix: string;
  /** Default: the shared server, which a test must never flush or stop. */
  redis?;
  /** Instead of `redis`: a Sentinel group or a Cluster, in a form that a worker can be given. */
  address?: Address;
  /** Long by default, so that only tests of outages depend on how busy the machine is. */
  timeout?: Duration;
  /** With a URL, the app has TypeORM and the SQL stores. */
  database?: string;
  /** More DataSource options, such as `entities` or `poolSize`. */
  typeorm?: object;
  imports?;
  providers?;
  controllers?;
}

/** The root module of an app under test. Nothing here needs jest, so worker processes use it too. */
export function appModule({
  prefix,
  address,
  redis = address && clientOf(address),
  timeout = '10s',
  database,
  typeorm,
  imports = [],
  providers,
  controllers,
}: AppOptions) {
  const sql = database
    ? [
        TypeOrmModule.forRoot({
          type: databaseType(database),
          url: database,
          synchronize: true,
          retryAttempts: 0,
          ...typeorm,
        }),
        RedisToolkitTypeOrmModule.forRoot({ createTables: true }),
      ]
    : [];
  const toolkit = RedisToolkitModule.forRoot({ prefix, redis: redis ?? process.env.REDIS_URL, timeout });

  @Module({ imports: [toolkit, ...sql, ...imports], providers, controllers })
  class AppModule {}
  return AppModule;
}

export function bootApp(options: AppOptions) {
  return NestFactory.createApplicationContext(appModule(options), { logger: false, abortOnError: false });
}
