import { Inject, Injectable, Optional } from '@nestjs/common';
import { Definitions, handleToken, requireStore } from '../core/definitions.js';
import { toMillis } from '../core/duration.js';
import { InvalidOptionsError } from '../core/errors.js';
import { Lifecycle } from '../core/lifecycle.js';
import { checkOptions } from '../core/options.js';
import { RedisLayer } from '../redis/redis-layer.js';
import { CheckedCounter } from './checked-counter.js';
import { COUNTER_STORE, type CounterStore } from './counter-store.js';
import type { Counter } from './counter.js';
import { CounterSchema, type CounterOptions } from './counter.options.js';
import { RedisTally } from './redis-tally.js';
import { Shards } from './shards.js';
import { StoredTally } from './stored-tally.js';

/** The injection token of a counter that `RedisToolkitModule.forFeature` declares. */
export function getCounterToken(name: string): symbol {
  return handleToken('Counter', name);
}

/** Injects the {@link Counter} that `RedisToolkitModule.forFeature` declares under this name. */
export function InjectCounter(name: string): PropertyDecorator & ParameterDecorator {
  return Inject(getCounterToken(name));
}

/** Defines counters. */
@Injectable()
export class RedisCounters {
  private readonly counters = new Definitions<Counter>('counter');

  constructor(
    @Inject(RedisLayer) private readonly redis: RedisLayer,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Optional() @Inject(COUNTER_STORE) private readonly defaultStore?: CounterStore,
  ) {}

  /** Makes the counter of this name. It does no I/O, and a name may be defined once. */
  define(name: string, options: CounterOptions = {}): Counter {
    return this.counters.add(name, (subject) => {
      const checked = checkOptions(CounterSchema, options, subject);
      const shards = new Shards(this.redis, name);
      if (checked.durability === 'store') {
        const store = this.storeFor(checked, subject);
        return new CheckedCounter(new StoredTally(name, store, checked, shards, this.lifecycle), store);
      }
      if (checked.store ?? checked.column) {
        throw new InvalidOptionsError(`${subject}: durability: 'redis' takes neither store nor column`);
      }
      return new CheckedCounter(new RedisTally(shards, toMillis(checked.visitorWindow)));
    });
  }

  private storeFor({ store: own, column }: CounterSchema, subject: string): CounterStore {
    const store = requireStore(own ?? this.defaultStore, subject);
    if (!column) return store;
    if (store.inColumn) return store.inColumn(column, subject);
    throw new InvalidOptionsError(
      `${subject}: column needs the TypeORM store, or one with an inColumn method`,
    );
  }
}
