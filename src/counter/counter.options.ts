import { IsIn, IsOptional } from 'class-validator';
import type { Durability } from '../core/definitions.js';
import { LONGEST_TIMER, type Duration } from '../core/duration.js';
import { Is, IsDuration } from '../core/options.js';
import type { CounterColumn, CounterStore } from './counter-store.js';

/** Options of a counter. */
export interface CounterOptions {
  /** How often increments move to the store, and so about how many a loss of Redis can take. Default `'5s'`. */
  flushEvery?: Duration;
  /** Keeps the totals in a column of your own table, starting from what it holds. */
  column?: CounterColumn;
  /** Your own store. Default: the one of `RedisToolkitTypeOrmModule`. */
  store?: CounterStore;
  /** `'redis'` keeps the totals in Redis alone. Default `'store'`. */
  durability?: Durability;
  /** For how long after being counted a `visitor` is not counted again for the same id. Default `'1h'`. */
  visitorWindow?: Duration;
  /** For how long `record` recognises an `eventId`. Default `'7d'`. */
  keepEventsFor?: Duration;
}

function isColumn(value: unknown): boolean {
  const { entity, property } = Object(value) as Partial<CounterColumn>;
  return Boolean(entity) && typeof property === 'string';
}

function isStore(value: unknown): boolean {
  const methods = Object(value) as Record<string, unknown>;
  return ['add', 'read', 'top'].every((name) => typeof methods[name] === 'function');
}

export class CounterSchema {
  @IsDuration({ min: '10ms', max: LONGEST_TIMER })
  flushEvery: Duration = '5s';

  @IsOptional()
  @Is("an entity and its property, such as { entity: Article, property: 'views' }", isColumn)
  column?: CounterColumn;

  @IsOptional()
  @Is('a CounterStore, with the methods add, read and top', isStore)
  store?: CounterStore;

  @IsIn(['store', 'redis'])
  durability: Durability = 'store';

  @IsDuration()
  visitorWindow: Duration = '1h';

  @IsDuration({ min: '100ms' })
  keepEventsFor: Duration = '7d';
}
