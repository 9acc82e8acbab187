import { Inject, Injectable, Optional, type OnModuleInit } from '@nestjs/common';
import * as terminus from '@nestjs/terminus';
import type { RedisToolkitError } from '../../core/errors.js';
import { ModuleMissingError } from '../../core/missing-module.js';
import type { Batcher } from '../../redis/batcher.js';
import { LANES } from '../../redis/keys.js';
import { PROBE } from '../../redis/lua/generated.js';
import { RedisLayer } from '../../redis/redis-layer.js';

/** Options of `RedisToolkitHealthIndicator.isHealthy`. */
export interface HealthCheckOptions {
  /** With `false`, an outage is reported as up with `degraded: true`, for an app that can serve without Redis. */
  required?: boolean;
}

/** Tells Terminus whether the toolkit's own connection can write to Redis. Add it to a module's `providers`. */
@Injectable()
export class RedisToolkitHealthIndicator implements OnModuleInit {
  private readonly probes?: Batcher<number, undefined>;

  constructor(@Optional() @Inject(RedisLayer) redis?: RedisLayer) {
    this.probes = redis?.batcher({
      script: PROBE,
      effect: 'read',
      mergeBy: () => '',
      encode: () => undefined,
      decode: () => undefined,
    });
  }

  /** Stops an app that lacks the module. In the constructor, this could hide the error of a module that failed. */
  onModuleInit(): void {
    if (!this.probes) throw new ModuleMissingError('RedisToolkitHealthIndicator');
  }

  /**
   * Down when any master that holds our keys does not answer within the toolkit's `timeout`, or refuses writes.
   * The result has the error's code but not its message, because health endpoints are often public.
   */
  async isHealthy<Key extends string>(
    key: Key,
    { required = true }: HealthCheckOptions = {},
  ): Promise<terminus.HealthIndicatorResult<Key>> {
    const probes = await Promise.allSettled(
      Array.from({ length: LANES }, (_, lane) => this.probes!.run(lane, lane)),
    );
    const failures = probes.filter((probe) => probe.status === 'rejected');
    const resultOf = (detail: object): terminus.HealthIndicatorResult<Key> =>
      ({ [key]: detail }) as terminus.HealthIndicatorResult<Key>;
    if (!failures[0]) return resultOf({ status: 'up' });

    const detail = {
      code: (failures[0].reason as RedisToolkitError).code,
      lanesDown: failures.length,
      lanes: LANES,
    };
    if (!required) return resultOf({ status: 'up', degraded: true, ...detail });
    return down(resultOf({ status: 'down', ...detail }));
  }
}

/** Terminus 10 counts whatever is returned as healthy, and Terminus 12 answers 500 to whatever is thrown. */
function down<Result>(result: Result): Result {
  const { HealthIndicatorService, HealthCheckError } = { ...terminus } as unknown as {
    HealthIndicatorService?: unknown;
    HealthCheckError: new (message: string, causes: unknown) => Error;
  };
  if (HealthIndicatorService) return result;
  throw new HealthCheckError('Redis is unavailable', result);
}
