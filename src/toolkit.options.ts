import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';
import { IsOptional } from 'class-validator';
import type { RedisOptions } from 'ioredis';
import type { Duration } from './core/duration.js';
import { Is, IsDuration, isPrintable } from './core/options.js';
import { CHECK_NAMES, type CheckName } from './diagnostics/checks/finding.js';
import { isRedisUrl, URL_FORM, type RedisSource } from './redis/clients.js';

/** Options of `RedisToolkitModule.forRoot`. */
export interface RedisToolkitOptions {
  /** Starts every Redis key and channel. It does not scope what is in SQL. */
  prefix: string;
  /**
   * A URL, a Unix socket's path, ioredis's options such as `{ host, port }`, or an ioredis client whose settings
   * are copied and which is never changed or closed. Default: the client of `@liaoliaots/nestjs-redis`.
   */
  redis?: RedisSource | RedisOptions;
  /** Which client of `@liaoliaots/nestjs-redis` to copy. Default: its default one. */
  clientName?: string | symbol;
  /** Bounds each exchange with Redis. Default `'1s'`. */
  timeout?: Duration;
  /** Start-up checks not to warn about, or `true` to run none. Default: all are run. */
  skipChecks?: boolean | readonly CheckName[];
}

/** Options of `RedisToolkitModule.forRootAsync`. */
export interface RedisToolkitAsyncOptions
  extends Pick<ModuleMetadata, 'imports'>, Pick<FactoryProvider, 'inject'> {
  useFactory: (...dependencies: never[]) => RedisToolkitOptions | Promise<RedisToolkitOptions>;
}

export function isRedisSource(value: unknown): boolean {
  if (typeof value === 'string') return value.startsWith('/') || isRedisUrl(value);
  return typeof value === 'object' && value !== null && 'isCluster' in value && 'duplicate' in value;
}

function isCheckList(value: unknown): boolean {
  return Array.isArray(value)
    ? value.every((name: CheckName) => CHECK_NAMES.includes(name))
    : typeof value === 'boolean';
}

export class RedisToolkitSchema {
  @Is("text of 1 to 100 characters, such as 'shop'", (value) => isPrintable(value, 100))
  prefix!: string;

  @IsOptional()
  @Is(`${URL_FORM}; a Unix socket's path; ioredis's options; or an ioredis Redis or Cluster`, isRedisSource)
  redis?: RedisSource;

  @IsOptional()
  @Is('a string or a symbol', (value) => typeof value === 'string' || typeof value === 'symbol')
  clientName?: string | symbol;

  @IsDuration({ min: '10ms', max: '1m' })
  timeout: Duration = '1s';

  @Is(`true, false or a list out of ${CHECK_NAMES.join(', ')}`, isCheckList)
  skipChecks: boolean | readonly CheckName[] = false;
}
