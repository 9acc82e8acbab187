export type { Counter, CounterEvent, CounterTotal, IncrementOptions, RecordOptions } from './counter.js';
export { CountRejectedError, CountTooLargeError, RecordUnsupportedError } from './counter.errors.js';
export type { CounterOptions } from './counter.options.js';
export { COUNTER_STORE } from './counter-store.js';
export type {
  CounterColumn,
  CounterFlush,
  CounterRank,
  CounterReading,
  CounterStore,
  StoredCounterEvent,
} from './counter-store.js';
export { getCounterToken, InjectCounter, RedisCounters } from './redis-counters.js';
