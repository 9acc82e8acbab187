import { laneOf } from '../../src/redis/keys.js';
import { RedisLayer } from '../../src/redis/redis-layer.js';
import { ADD, REMEMBER } from './lua/generated.js';

/** The smallest feature that can be built on the Redis layer. */
export function tally(app, overrides = {}) {
  const redis: RedisLayer = app.get(RedisLayer);
  const keys = redis.keys('tally');
  const keyOf = (id: string) => keys.key(laneOf(id), id);
  const adds = redis.batcher({
    script: ADD,
    effect: 'once',
    encode({ id, amount }, request) {
      request.keys.push(keyOf(id));
      request.args.push(amount);
    },
    decode: (total: number) => total,
    ...overrides,
  });
  const epochs = redis.batcher({
    script: REMEMBER,
    effect: 'repeatable',
    encode: (id: string, request) => void request.keys.push(keyOf(id)),
    decode: (status: string) => status,
  });
  return {
    redis,
    keyOf,
    add: (id: string, amount = 1) => adds.run(laneOf(id), { id, amount }),
    remember: (id: string) => epochs.run(laneOf(id), id),
  };
}
