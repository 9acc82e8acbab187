// What a user's unit tests do. Nothing here connects to Redis.
import { Controller, Get, Injectable, Module, UseGuards } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import {
  Cached,
  getCacheToken,
  getCounterToken,
  getHashCacheToken,
  getInventoryToken,
  getSerialToken,
  InjectCache,
  InjectCounter,
  InjectHashCache,
  InjectInventory,
  InjectSerial,
  InvalidateCache,
  RateLimit,
  RedisLocks,
  RedisRateLimiter,
  RedisToolkitModule,
  RedisToolkitTestingModule,
  WithLock,
} from 'nestjs-redis-toolkit';
import {
  afterCommit,
  afterRollback,
  fakeTransactionRunner,
  TransactionRunner,
} from 'nestjs-redis-toolkit/typeorm';
import request from 'supertest';
import { onCleanup } from '../support/cleanup.js';

const load = () => ({});

describe.each([
  ['serials', InjectSerial, getSerialToken, { format: '{seq:5}' }],
  ['counters', InjectCounter, getCounterToken, {}],
  ['caches', InjectCache, getCacheToken, { load, ttl: '1m' }],
  ['hashCaches', InjectHashCache, getHashCacheToken, { load, ttl: '1m' }],
  ['inventories', InjectInventory, getInventoryToken, {}],
])('a handle of %s', (kind, InjectHandle, tokenOf, options) => {
  @Injectable()
  class Service {
    constructor(@InjectHandle('main') readonly handle: object) {}
  }
  const fake = {};

  it('can be provided as a plain object', async () => {
    const providers = [Service, { provide: tokenOf('main'), useValue: fake }];
    const module = await Test.createTestingModule({ providers }).compile();
    expect(module.get(Service).handle).toBe(fake);
  });

  it('can be overridden in the module that declares it', async () => {
    const imports = [RedisToolkitModule.forFeature({ [kind]: { main: options } })];
    const module = await Test.createTestingModule({ imports, providers: [Service] })
      .overrideProvider(tokenOf('main'))
      .useValue(fake)
      .compile();
    expect(module.get(Service).handle).toBe(fake);
  });
});

it('lets plain objects replace the limiter, the locks and the transaction runner', async () => {
  @Injectable()
  class Payments {
    constructor(
      private readonly limiter: RedisRateLimiter,
      private readonly transactions: TransactionRunner,
    ) {}

    @WithLock((id: string) => `order:${id}`)
    async pay(id: string) {
      const { allowed } = await this.limiter.consume(id, { limit: 1, window: '1m' });
      return allowed && this.transactions.run(() => 'paid');
    }
  }
  const withLock = jest.fn((_keys, work) => work());
  const module = await Test.createTestingModule({
    providers: [
      Payments,
      { provide: RedisLocks, useValue: { withLock } },
      { provide: RedisRateLimiter, useValue: { consume: async () => ({ allowed: true }) } },
      { provide: TransactionRunner, useValue: { run: (work) => work() } },
    ],
  }).compile();

  expect(await module.get(Payments).pay('7')).toBe('paid');
  expect(withLock.mock.calls[0]![0]).toBe('order:7');
});

describe('fakeTransactionRunner', () => {
  it('runs the hooks of each run after its work, by its own outcome', async () => {
    const [transactions, heard] = [fakeTransactionRunner(), [] as string[]];
    const run = (name: string) =>
      transactions.run({ lock: name }, async (tx, { token }) => {
        afterCommit(tx, () => heard.push(`${name} committed`), { orNow: true });
        afterRollback(tx, () => heard.push(`${name} rolled back`));
        await Promise.resolve();
        expect(heard).toEqual([]);
        if (name === 'bad') throw new Error('bad');
        return token;
      });
    expect(await Promise.allSettled([run('good'), run('bad')])).toMatchObject([
      { value: 1 },
      { reason: { message: 'bad' } },
    ]);
    expect(heard).toEqual(['good committed', 'bad rolled back']);
  });

  it('refuses what the real one does', async () => {
    const transactions = fakeTransactionRunner();
    const ended = await transactions.run((tx) => tx);
    expect(() => afterCommit(ended, () => 1)).toThrow('no open transaction');
    await expect(transactions.run({ lock: undefined }, () => 1)).rejects.toThrow('lock must be a key');
  });

  it("serves a test that imports the app's own module", async () => {
    @Injectable()
    class Orders {
      constructor(
        readonly transactions: TransactionRunner,
        @InjectSerial('order') readonly numbers,
      ) {}
    }
    @Module({
      imports: [RedisToolkitModule.forFeature({ serials: { order: { format: '{seq:5}' } } })],
      providers: [Orders],
    })
    class OrdersModule {}
    const [manager, next] = [{ save: jest.fn() }, jest.fn()];
    const module = await Test.createTestingModule({ imports: [RedisToolkitTestingModule, OrdersModule] })
      .overrideProvider(getSerialToken('order'))
      .useValue({ next })
      .useMocker((token) => (token === TransactionRunner ? fakeTransactionRunner(manager) : undefined))
      .compile();
    const { transactions, numbers } = module.get(Orders);
    await transactions.run((tx) => numbers.next({ tx }));
    expect(next).toHaveBeenCalledWith({ tx: manager });
  });
});

function guardedBy(guard) {
  @Controller()
  class Guarded {
    @Get()
    @UseGuards(guard)
    get() {
      return 'ok';
    }
  }
  return Guarded;
}

async function expectUnlimited(module, globalGuards: object[] = []) {
  const app = module.createNestApplication().useGlobalGuards(...globalGuards);
  onCleanup(() => app.close());
  await app.listen(0, '127.0.0.1');
  await request(app.getHttpServer()).get('/').expect(200);
  await request(app.getHttpServer()).get('/').expect(200);
}

it('lets a RateLimit guard be overridden', async () => {
  const limit = RateLimit(1, 60);
  const module = await Test.createTestingModule({ controllers: [guardedBy(limit)] })
    .overrideGuard(limit)
    .useValue({ canActivate: () => true })
    .compile();
  await expectUnlimited(module);
});

describe('RedisToolkitTestingModule', () => {
  const imports = [RedisToolkitTestingModule];

  it('lets every call past route guards and global guards', async () => {
    const controllers = [guardedBy(RateLimit(1, 60, { bucket: 'login' }))];
    await expectUnlimited(await Test.createTestingModule({ imports, controllers }).compile(), [
      RateLimit(1, 60),
    ]);
  });

  it('runs decorated methods every time', async () => {
    @Injectable()
    class Reports {
      made = 0;

      @WithLock('report')
      @InvalidateCache({ name: 'summary', key: () => 1, tag: () => 'tag', all: true })
      @Cached({ name: 'report', ttl: '1m' })
      async make() {
        return ++this.made;
      }
    }
    const reports = (await Test.createTestingModule({ imports, providers: [Reports] }).compile()).get(
      Reports,
    );
    expect(await Promise.all([reports.make(), reports.make()])).toEqual([1, 2]);
  });

  it('allows what the limiter is asked', async () => {
    const limiter = (await Test.createTestingModule({ imports }).compile()).get(RedisRateLimiter);
    const consume = () => limiter.consume('ann', { limit: 1, window: '1m' });
    expect([await consume(), await consume()]).toMatchObject([
      { allowed: true },
      { allowed: true, limit: 1 },
    ]);
  });

  const rows = [{ id: 1, name: 'Ann' }];
  it.each([
    ['load', { load: (id) => rows.find((row) => row.id === id) }],
    ['loadMany with rows', { loadMany: () => rows, idOf: (row) => row.id }],
    ['loadMany with a Map', { loadMany: () => new Map([['1', rows[0]]]) }],
  ])('makes caches that call %s on every read', async (_, loader) => {
    const user = { ...loader, ttl: '1m' } as const;
    const feature = RedisToolkitModule.forFeature({ caches: { user }, hashCaches: { profile: user } });
    const module = await Test.createTestingModule({ imports: [...imports, feature] }).compile();
    const [users, profiles] = [module.get(getCacheToken('user')), module.get(getHashCacheToken('profile'))];
    await users.invalidate(1, { tx: {} });
    expect(await users.getMany([1, 2])).toEqual([rows[0], null]);
    expect(await profiles.getFields(1, ['name'])).toEqual({ name: 'Ann' });
  });

  it.each([
    ['serials', 'getSerialToken'],
    ['counters', 'getCounterToken'],
    ['inventories', 'getInventoryToken'],
  ])('says how to replace one of the %s', async (kind, getToken) => {
    const feature = RedisToolkitModule.forFeature({ [kind]: { main: {} } });
    await expect(Test.createTestingModule({ imports: [...imports, feature] }).compile()).rejects.toThrow(
      `.overrideProvider(${getToken}('main'))`,
    );
  });

  it('grants every lock', async () => {
    const locks = (await Test.createTestingModule({ imports }).compile()).get(RedisLocks);
    const lock = await locks.acquire('key');
    expect(await locks.tryAcquire('key')).not.toBeNull();
    expect(await locks.withLock('key', ({ signal }) => signal.aborted)).toBe(false);
    await lock.release();
  });
});

describe('with no module behind it', () => {
  const missing = {
    code: 'MODULE_MISSING',
    message: expect.stringContaining('RedisToolkitModule.forRoot()'),
  };

  it('RateLimit says so at start-up', async () => {
    const module = Test.createTestingModule({ controllers: [guardedBy(RateLimit(1, 60))] });
    await expect(module.compile()).rejects.toMatchObject(missing);
  });

  describe.each([
    ['WithLock', WithLock('key')],
    ['Cached', Cached({ name: 'report', ttl: '1m' })],
    ['InvalidateCache', InvalidateCache({ name: 'report', all: true })],
  ])('@%s', (name, decorator) => {
    @Injectable()
    class Reports {
      @decorator
      async make() {
        return 'made';
      }
    }

    it('says so at start-up', async () => {
      await expect(Test.createTestingModule({ providers: [Reports] }).compile()).rejects.toThrow(
        new RegExp(`@${name} on Reports.make.*RedisToolkitModule.forRoot`),
      );
    });

    it('says so on an instance made with new', async () => {
      await expect(new Reports().make()).rejects.toMatchObject(missing);
    });
  });
});
