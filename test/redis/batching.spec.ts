import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import keySlot from 'cluster-key-slot';
import fc from 'fast-check';
import { KeySpace, laneOf, LANES } from '../../src/redis/keys.js';
import { RedisLayer } from '../../src/redis/redis-layer.js';
import { Turns } from '../../src/redis/turns.js';
import { createApp, newPrefix } from '../support/app.js';
import { privateRedis, redisClient } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { ADD } from './lua/generated.js';
import { tally } from './tally.js';

describe('batching', () => {
  it('sends the calls of one turn as one script call, in batches of 32', async () => {
    const { add } = tally(await createApp());
    const batches = recordEvents('batch');
    expect(await Promise.all(times(70, () => add('a')))).toHaveLength(70);
    expect(batches.map(({ calls }) => calls)).toEqual([32, 32, 6]);
  });

  it('batches calls made from separate callbacks of one turn', async () => {
    const { add } = tally(await createApp());
    const batches = recordEvents('batch');
    await Promise.all(times(10, () => new Promise((done) => setImmediate(() => done(add('a'))))));
    expect(batches).toEqual([{ script: 'redis/add', calls: 10 }]);
  });

  it('gives each call its own reply', async () => {
    const { add } = tally(await createApp());
    let run = 0;
    await fc.assert(
      fc.asyncProperty(fc.array(fc.integer(), { maxLength: 100 }), async (amounts) => {
        run++;
        expect(await Promise.all(amounts.map((amount, at) => add(`${run}:${at}`, amount)))).toEqual(amounts);
      }),
      { seed: 1, numRuns: 30 },
    );
  });

  it('lets merged calls share one entry', async () => {
    const { add, keyOf } = tally(await createApp(), {
      mergeBy: ({ id }) => id,
      encode({ id }, request, merged) {
        request.keys.push(keyOf(id));
        request.args.push(merged.length);
      },
      decode: (total, _, position) => `${position} of ${total}`,
    });
    expect(await Promise.all([add('a'), add('b'), add('a')])).toEqual(['0 of 2', '0 of 1', '1 of 2']);
  });

  it('fails one bad call alone', async () => {
    const { add, keyOf } = tally(await createApp());
    await redisClient().hset(keyOf('bad'), 'field', 1);
    const [before, bad, after] = await Promise.allSettled([add('a'), add('bad'), add('a')]);
    expect([before, after]).toMatchObject([{ value: 1 }, { value: 2 }]);
    expect(bad).toMatchObject({
      reason: { code: 'SCRIPT_FAILED', message: expect.stringContaining('WRONGTYPE') },
    });
  });

  it('keeps receipts for each process, not for each call, and lets them expire', async () => {
    const server = await privateRedis();
    const { add } = tally(await createApp({ redis: server.url }));
    await Promise.all(times(50_000, () => add('a')));
    expect(await add('a', 0)).toBe(50_000);
    const receipts = (await server.command('KEYS', '*receipt*')) as string[];
    expect(receipts.length).toBeLessThanOrEqual(64);
    expect(await server.command('PTTL', receipts[0]!)).toBeGreaterThan(0);
  });
});

describe('keys', () => {
  it('puts one lane in each sixteenth of the Cluster slots, whatever the id holds', () => {
    const keys = new KeySpace('shop', ['cache', '{name}']);
    fc.assert(
      fc.property(
        fc.nat(LANES - 1),
        fc.string(),
        (lane, id) => keySlot(keys.key(lane, `{${id}}`)) >> 10 === lane,
      ),
      { seed: 1 },
    );
  });

  it('spreads sequential ids evenly over the lanes', () => {
    const counts = times(LANES, () => 0);
    for (let id = 0; id < 16_000; id++) counts[laneOf(String(id))]!++;
    expect(Math.min(...counts)).toBeGreaterThan(900);
  });

  it('keeps a name with a colon apart from an id', () => {
    expect(new KeySpace('p', ['a:b']).key(0, 'c')).not.toBe(new KeySpace('p', ['a']).key(0, 'b:c'));
  });

  it.each([
    ['prefixes', () => ({ prefix: newPrefix() })],
    [
      "clients' keyPrefixes",
      (url) => ({ prefix: 'app', redis: redisClient(url, { keyPrefix: newPrefix() }) }),
    ],
    ['databases', (url, db) => ({ prefix: 'app', redis: `${url}/${db}` })],
  ])('lets no key and no message cross between two %s', async (_, options) => {
    const { url } = await privateRedis();
    const apps = await Promise.all(
      [0, 1].map(async (db) => tally(await createApp({ redis: url, ...options(url, db) }))),
    );
    const heard: string[][] = [[], []];
    let live = 0;
    for (const [at, { redis }] of apps.entries()) {
      redis.listen(redis.channel('news'), {
        onMessage: (text) => heard[at]!.push(text),
        onStatus: () => live++,
      });
    }
    await eventually(() => live === 2);
    for (const [at, { redis }] of apps.entries())
      await redisClient(url).publish(redis.channel('news'), `for ${at}`);
    await eventually(() => heard[1]!.includes('for 1') && heard[0]!.includes('for 0'));

    expect(heard).toEqual([['for 0'], ['for 1']]);
    expect([await apps[0]!.add('a'), await apps[1]!.add('a')]).toEqual([1, 1]);
  });
});

it('sends any text and bytes as they are', async () => {
  const { add, keyOf } = tally(await createApp());
  const client = redisClient();
  const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string(), fc.constant('a\r\n$1\r\nb'));
  await fc.assert(
    fc.asyncProperty(text, fc.boolean(), async (id, asBytes) => {
      const total = await add(id, (asBytes ? Buffer.from('2') : 2) as never);
      expect(await client.get(keyOf(id))).toBe(String(total));
    }),
    { seed: 1 },
  );
});

it.each([1, 32])('gives each call its own reply when a listener calls too, in call %i', async (nth) => {
  const { add } = tally(await createApp());
  let [heard, inner]: [number, Promise<number>?] = [0];
  const listener = () => void (++heard === nth && (inner = add('inner', -1)));
  subscribe('nestjs-redis-toolkit:script-called', listener);
  const outer = times(nth, (at) => add(`outer ${at}`, at));
  unsubscribe('nestjs-redis-toolkit:script-called', listener);

  expect(await Promise.all([inner, ...outer])).toEqual([-1, ...times(nth, (at) => at)]);
});

it('runs each handler alone and in its own async context, whether the others throw or call again', async () => {
  const redis = (await createApp()).get(RedisLayer);
  const keys = redis.keys('tally');
  const adds = redis.batcher({
    script: ADD,
    effect: 'once',
    encode(amount, request) {
      request.keys.push(keys.key(0, amount));
      request.args.push(amount);
    },
    decode: (total) => (total === 2 ? fail('decode') : total),
  });
  const fail = (where) => {
    throw new Error(where);
  };
  const context = new AsyncLocalStorage();
  const handlers = [() => fail('handler'), undefined, () => adds.run(0, 9), (n) => [n, context.getStore()]];
  const calls = handlers.map((handler, at) =>
    context.run(`call ${at + 1}`, () => adds.run(0, at + 1, handler)),
  );

  const outcomes = await Promise.all(calls.map((call) => call.catch(({ message }) => message)));
  context.disable();
  expect(outcomes).toEqual(['handler', 'decode', 9, [4, 'call 4']]);
});

it('measures unpaired surrogates as they are written, also after ASCII', async () => {
  const { add } = tally(await createApp());
  for (const ids of [['a'], ['b\ud83d', '\ude00c'], ['é'], ['d'], ['\ude00']]) {
    expect(await Promise.all(ids.map((id) => add(id)))).toEqual(ids.map(() => 1));
  }
});

it('does not count a blocked event loop against a batch that waits for its turn', async () => {
  const turns = new Turns(1, 1);
  void turns.take();
  const turn = turns.take();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
  turns.pass();
  await expect(turn).resolves.toBeUndefined();
});
