import fc from 'fast-check';
import { privateRedis } from '../support/servers.js';
import { eventually } from '../support/wait.js';
import { Model } from './model.js';
import { LEDGERS, openShop } from './shop.js';

// A name starts with '#', which each run replaces, so that all runs can share one app.
const SKUS = ['#a', '#b', '#c'];
const maybe = <Value>(value: fc.Arbitrary<Value>) => fc.option(value, { nil: undefined, freq: 4 });
const sku = fc.constantFrom(...SKUS);
const saleId = fc.constantFrom('#1', '#2', '#3', '#4');
const id = maybe(
  fc.oneof(
    saleId,
    fc.constantFrom('#5', '#6', '#7', '#8', '#9'),
    fc.uuid().map((text) => `#${text}`),
  ),
);
const buyer = maybe(fc.constantFrom('ann', 'bob'));
const lines = fc
  .tuple(fc.subarray(SKUS, { minLength: 1, maxLength: 2 }), fc.integer({ min: 1, max: 3 }))
  .map(([skus, quantity]) => skus.map((sku) => ({ sku, quantity })));
const terms = { price: fc.constantFrom(null, '1.10', '2'), perBuyer: fc.constantFrom(null, null, 3, 5) };
const item = fc.record({ stock: fc.nat(12), ...terms });
const step = (name: string, ...args: fc.Arbitrary<unknown>[]) => fc.tuple(fc.constant(name), ...args);

const change = fc.oneof(
  step('deduct', lines, fc.record({ id, buyer })),
  step('reserve', lines, fc.record({ id: saleId, buyer })),
  step('confirm', saleId, fc.constant({})),
  step('release', saleId, fc.constant({})),
  step('refund', saleId, fc.record({ id, lines: fc.oneof(lines, fc.constant(undefined)) })),
  step('adjust', sku, fc.integer({ min: -3, max: 6 }), fc.record({ id })),
);
const retried = step('twice', change);
const transaction = (inside: fc.Arbitrary<unknown>) =>
  step('transaction', fc.array(inside, { maxLength: 5 }), fc.boolean());
const anywhere = [
  { weight: 20, arbitrary: change },
  { weight: 4, arbitrary: retried },
  { weight: 2, arbitrary: step('update', sku, fc.record(terms), fc.record({ id })) },
  { weight: 1, arbitrary: step('create', sku, item, fc.constant({})) },
  { weight: 1, arbitrary: step('lapse', lines, fc.record({ id: saleId, buyer })) },
];
const withStore = [
  { weight: 8, arbitrary: transaction(fc.oneof(change, change, retried, transaction(change))) },
  { weight: 2, arbitrary: step('flush') },
  { weight: 1, arbitrary: step('snapshot') },
  { weight: 1, arbitrary: step('restore') },
];

describe.each(LEDGERS)('on $name', ({ newDatabase }) => {
  it('any sequence of changes, retries, rollbacks and Redis losses gives what the model gives', async () => {
    const [redis, database] = await Promise.all([privateRedis(), newDatabase()]);
    const expired = new Set<string>();
    const options = { refresh: '50ms', hold: '10m', onExpired: (id) => expired.add(id) } as const;
    const { stock, dataSource, rolledBack } = await openShop({ database, redis: redis.url }, options);
    let [runs, snapshot, model] = [0, await redis.snapshot(), new Model()];

    const special = {
      flush: () => redis.command('FLUSHALL'),
      snapshot: async () => (snapshot = await redis.snapshot()),
      restore: () => redis.restart(snapshot).then(() => eventually(() => stock.get('any'))),
      twice: (tx, inner) => run([inner, inner], tx),
      async lapse(_, lines, options) {
        const isNew = !model.records[options.id];
        await run([['reserve', lines, { ...options, ttl: '1ms' }]]);
        if (!isNew || !model.records[options.id]) return;
        model.release(options.id, {}, 'expired');
        await eventually(() => expired.has(options.id));
      },
      async transaction(tx, steps, commits) {
        const [outer, rollBack] = [tx ?? dataSource, model.savepoint()];
        if (commits) await outer.transaction((inner) => run(steps, inner));
        else await rolledBack((inner) => run(steps, inner), outer).then(rollBack);
      },
    };

    async function run(steps, tx?) {
      for (const [name, ...args] of steps) {
        if (special[name]) {
          await special[name](tx, ...args);
        } else {
          const real = stock[name](...args.slice(0, -1), { ...args.at(-1), tx });
          expect(await real.catch((error) => error.code ?? error)).toEqual(model[name](...args));
        }
      }
    }

    const steps = fc.array(fc.oneof(...anywhere, ...(database ? withStore : [])), {
      minLength: 25,
      maxLength: 40,
    });
    const property = fc.asyncProperty(item, item, steps, async (a, b, rest) => {
      const name = (value) => JSON.parse(JSON.stringify(value).replaceAll('#', `${runs}-`));
      [runs, model] = [runs + 1, new Model()];
      for (const next of name([['create', '#a', a, {}], ['create', '#b', b, {}], ...rest])) {
        await run([next]);
        expect(await stock.getMany(name(SKUS))).toEqual(name(SKUS).map((sku) => model.items[sku] ?? null));
      }
    });
    await fc.assert(property, {
      seed: 20270102,
      numRuns: Number(process.env.MODEL_RUNS ?? 12),
      endOnFailure: true,
    });
  });
});
