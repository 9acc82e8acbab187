import { InvalidArgumentError } from 'nestjs-redis-toolkit';
import { newPrefix } from '../support/app.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { codeOf, countOk, LEDGERS, one, openShop } from './shop.js';

describe.each(LEDGERS)('an inventory on $name', ({ newDatabase }) => {
  const setUp = async (options = {}) => openShop({ database: await newDatabase() }, options);

  it('creates a SKU once, and keeps prices and large figures exact', async () => {
    const { stock } = await setUp();
    const [price, most] = ['12345678901234567890.1230', Number.MAX_SAFE_INTEGER];
    expect(await stock.get(7)).toBeNull();
    expect(await stock.create(7, { stock: most, price, perBuyer: most })).toBe(true);
    expect(await stock.create('7', { stock: 1 })).toBe(false);
    expect(await stock.deduct([{ sku: 7n, quantity: most - 2 }], { buyer: 1 })).toEqual({
      ok: true,
      replayed: false,
      lines: [{ sku: '7', quantity: most - 2, price }],
    });
    await stock.resync(7);
    expect(await stock.getMany([8, 7])).toEqual([
      null,
      { stock: 2, reserved: 0, sold: most - 2, price, perBuyer: most },
    ]);
    expect(await codeOf(stock.adjust(7, 1))).toBe('INVALID_ARGUMENT');
  });

  it('reads round figures of 15 digits and more exactly', async () => {
    const { stock, figures } = await setUp();
    await stock.create('a', { stock: 3e15 + 1e14 });
    await stock.reserve(one('a', 1e14), { id: 'r', ttl: '1m' });
    await stock.deduct(one('a', 1e15));
    await stock.resync('a');
    expect(await figures()).toEqual([2e15, 1e14, 1e15]);
  });

  it('keeps SKUs, ids and buyers apart that differ only in case, spaces or separators', async () => {
    const { stock } = await setUp();
    const texts = ['a', 'A', 'a ', 'a:1', '1:a', `{"'?\\$1%}`, '库存🛒'];
    await Promise.all(texts.map((sku) => stock.create(sku, { stock: 100, perBuyer: 1 })));
    const orders = texts.flatMap((sku) => texts.map((buyer) => ({ sku, buyer, id: `${sku}|${buyer}` })));
    const results = await Promise.all(orders.map(({ sku, ...rest }) => stock.reserve(one(sku), rest)));
    expect(results.filter(({ replayed }) => replayed)).toEqual([]);
    await Promise.all(orders.map(({ id }) => stock.confirm(id)));
    expect((await stock.getMany(texts)).map((item) => item!.sold)).toEqual(texts.map(() => texts.length));
  });

  it('sells exactly the stock to a crowd', async () => {
    const { stock, figures } = await setUp();
    await stock.create('a', { stock: 100 });
    const results = await Promise.all(times(600, (at) => stock.tryDeduct(one(), at % 2 ? { id: at } : {})));
    expect([countOk(results), await figures()]).toEqual([100, [0, 0, 100]]);
  });

  it('checks an order as it would sell it, holds nothing, and passes a retry', async () => {
    const { stock, figures } = await setUp();
    await Promise.all([stock.create('a', { stock: 1 }), stock.create('b', { stock: 5, perBuyer: 1 })]);
    expect(countOk(await Promise.all(times(50, (id) => stock.tryCheck(one(), { id }))))).toBe(50);
    await stock.reserve([...one(), ...one('b')], { id: 0, buyer: 'ann' });
    const checks = [
      stock.check(one(), { id: 0 }),
      stock.check(one(), { id: 1 }),
      stock.check(one()),
      stock.check(one('b'), { buyer: 'ann' }),
      stock.check(one('b'), { buyer: 'bob' }),
      stock.check(one('b')),
      stock.check(one('c')),
      stock.check(one(), { tx: {} } as never),
    ];
    expect(await Promise.all(checks.map(codeOf))).toEqual([
      'no error',
      'INSUFFICIENT_STOCK',
      'INSUFFICIENT_STOCK',
      'BUYER_LIMIT',
      'no error',
      'BUYER_REQUIRED',
      'UNKNOWN_SKU',
      'INVALID_ARGUMENT',
    ]);
    expect(await figures('b')).toEqual([4, 1, 0]);
  });

  it('takes all lines or none, adds up repeated SKUs, and names the line that it refuses', async () => {
    const { stock, figures } = await setUp();
    await stock.create('a', { stock: 5, price: '1.50' });
    await stock.create('b', { stock: 3 });
    const refusal = (reason, sku) => ({ ok: false, reason, sku });
    expect(await stock.tryDeduct([...one('a'), ...one('b', 2), ...one('b', 2)])).toEqual(
      refusal('insufficient', 'b'),
    );
    expect(await stock.tryReserve([...one('a'), ...one('c')], { id: 1 })).toEqual(
      refusal('unknown-sku', 'c'),
    );
    await expect(stock.deduct(one('a', 6))).rejects.toMatchObject({
      code: 'INSUFFICIENT_STOCK',
      sku: 'a',
      status: 409,
    });
    expect((await stock.deduct([...one('b'), ...one('a'), ...one('b')])).lines).toEqual([
      { sku: 'b', quantity: 2, price: null },
      { sku: 'a', quantity: 1, price: '1.50' },
    ]);
    expect([await figures('a'), await figures('b')]).toEqual([
      [4, 0, 1],
      [1, 0, 2],
    ]);
  });

  it('applies an id once, replays it at its first price when sold out, and refuses it for another change', async () => {
    const { stock, figures } = await setUp();
    await stock.create('a', { stock: 1, price: '2.00' });
    await stock.create('b', { stock: 9 });
    const lines = [...one('a'), ...one('b')];
    const results = await Promise.all(times(10, () => stock.deduct(lines, { id: 'x' })));
    expect(results.filter(({ replayed }) => !replayed)).toHaveLength(1);
    await stock.update('a', { price: '3.00' });
    expect(await stock.deduct(lines.toReversed(), { id: 'x' })).toEqual({ ...results[0], replayed: true });
    const others = [
      stock.deduct(one('b'), { id: 'x' }),
      stock.deduct(lines, { id: 'x', buyer: 'ann' }),
      stock.reserve(lines, { id: 'x' }),
      stock.adjust('b', 1, { id: 'x' }),
      stock.refund('x', { id: 'x' }),
    ];
    expect(await Promise.all(others.map(codeOf))).toEqual(others.map(() => 'ID_REUSED'));
    expect(await figures('b')).toEqual([8, 0, 1]);
  });

  it('gives each of many concurrent changes its own amounts and terms', async () => {
    const { stock } = await setUp();
    const skus = times(30, (at) => `sku-${at}`);
    const each = (call) => Promise.all(skus.map(call));
    await each((sku) => stock.create(sku, { stock: 10, price: '1', perBuyer: 9 }));
    await each((sku, at) => stock.reserve(one(sku, 1 + (at % 4)), { id: sku, buyer: `buyer-${at % 2}` }));
    const termsOf = (at) =>
      [{ price: `${at}.5` }, { perBuyer: at }, { price: null, perBuyer: null }][at % 3]!;
    await Promise.all([
      each((sku, at) => (at % 2 ? stock.confirm(sku) : stock.release(sku))),
      each((sku, at) => stock.update(sku, termsOf(at))),
    ]);
    const expected = times(30, (at) => {
      const sold = at % 2 ? 1 + (at % 4) : 0;
      return { stock: 10 - sold, reserved: 0, sold, price: '1', perBuyer: 9, ...termsOf(at) };
    });
    expect(await stock.getMany(skus)).toEqual(expected);
    await each((sku) => stock.resync(sku));
    expect(await stock.getMany(skus)).toEqual(expected);
    expect(await each(async (sku) => (await stock.release(sku)).state)).toEqual(
      times(30, (at) => (at % 2 ? 'confirmed' : 'released')),
    );
  });

  it('adjusts and updates once for each id, and never below zero', async () => {
    const { stock } = await setUp();
    await stock.create('a', { stock: 1, price: '1', perBuyer: 1 });
    await stock.adjust('a', 5, { id: 'in' });
    expect(await stock.adjust('a', 5, { id: 'in' })).toEqual({ ok: true, replayed: true });
    expect(await stock.tryAdjust('a', -7)).toMatchObject({ reason: 'insufficient' });
    await stock.adjust('a', -2);
    await stock.update('a', { price: '2' }, { id: 'old' });
    await stock.update('a', { price: '3', perBuyer: null });
    await stock.update('a', { price: '2' }, { id: 'old' });
    expect(await stock.get('a')).toEqual({ stock: 4, reserved: 0, sold: 0, price: '3', perBuyer: null });
    expect(await codeOf(stock.update('b', { price: '1' }))).toBe('UNKNOWN_SKU');
  });

  it('has one winner, and one unit, when 100 buyers race and the winner is released twice', async () => {
    const { stock, figures } = await setUp();
    await stock.create('a', { stock: 1 });
    const results = await Promise.all(times(100, (id) => stock.tryReserve(one(), { id })));
    const winner = results.findIndex(({ ok }) => ok);
    const releases = await Promise.all([stock.release(winner), stock.release(winner)]);
    expect([countOk(results), releases.filter(({ released }) => released).length]).toEqual([1, 1]);
    expect(await figures()).toEqual([1, 0, 0]);
    expect(await codeOf(stock.confirm(winner))).toBe('RESERVATION_RELEASED');
    expect(await stock.reserve(one(), { id: winner })).toMatchObject({ replayed: true, state: 'released' });
  });

  it('changes nothing, and says so, when release follows confirm', async () => {
    const { stock, figures } = await setUp();
    await stock.create('a', { stock: 3, price: '4.20' });
    const { lines } = await stock.reserve(one('a', 2), { id: 'r' });
    expect(await figures()).toEqual([1, 2, 0]);
    expect(await stock.confirm('r')).toEqual({ ok: true, replayed: false, lines });
    expect(await stock.confirm('r')).toEqual({ ok: true, replayed: true, lines });
    expect(await stock.release('r')).toEqual({ released: false, state: 'confirmed' });
    expect(await figures()).toEqual([1, 0, 2]);
    expect([await codeOf(stock.confirm('?')), await codeOf(stock.release('?'))]).toEqual([
      'UNKNOWN_ID',
      'UNKNOWN_ID',
    ]);
  });

  it('never refunds more than was sold, and refunds at the price that was paid', async () => {
    const { stock, figures } = await setUp();
    await stock.create('a', { stock: 10, price: '5' });
    await stock.deduct(one('a', 5), { id: 'sale' });
    await stock.reserve(one(), { id: 'unpaid' });
    await stock.update('a', { price: '9' });
    const codes = await Promise.all(
      times(6, (id) => codeOf(stock.refund('sale', { id, lines: one('a', 2) }))),
    );
    expect(codes.sort()).toEqual([...times(4, () => 'REFUND_EXCEEDS_SALE'), 'no error', 'no error']);
    const rest = { ok: true, lines: [{ sku: 'a', quantity: 1, price: '5' }] };
    expect(await stock.refund('sale', { id: 'rest' })).toEqual({ ...rest, replayed: false });
    expect(await stock.refund('sale', { id: 'rest' })).toEqual({ ...rest, replayed: true });
    for (const id of ['sale', 'unpaid']) expect(await codeOf(stock.refund(id))).toBe('REFUND_EXCEEDS_SALE');
    expect(await figures()).toEqual([9, 1, 0]);
  });

  it("counts reservations toward a buyer's cap, and gives it back on release, refund and expiry", async () => {
    const { stock } = await setUp({ refresh: '20ms' });
    await stock.create('a', { stock: 100, perBuyer: 2 });
    const buy = (id, buyer = 'ann') => stock.tryDeduct(one(), { id, buyer });
    expect(await codeOf(stock.deduct(one()))).toBe('BUYER_REQUIRED');
    await stock.reserve(one('a', 2), { id: 'r', buyer: 'ann' });
    expect(await buy('no')).toEqual({ ok: false, reason: 'buyer-limit', sku: 'a' });
    expect((await buy('other', 'bob')).ok).toBe(true);
    await stock.release('r');
    const results = await Promise.all(times(20, (id) => buy(id)));
    expect(countOk(results)).toBe(2);
    await stock.refund(results.findIndex(({ ok }) => ok));
    await stock.reserve(one(), { id: 'brief', buyer: 'ann', ttl: '1ms' });
    await eventually(async () => (await buy('last')).ok);
    expect((await buy('past')).ok).toBe(false);
  });

  it('expires each reservation once among several apps, and calls onExpired until it succeeds', async () => {
    const [calls, done] = [[] as string[], new Set<string>()];
    const expired = recordEvents('reservation-expired');
    const onExpired = async (id: string) => {
      calls.push(id);
      if (id === '0' && calls.filter((call) => call === id).length === 1) throw new Error('not now');
      if (id === '1' && calls.filter((call) => call === id).length === 1) await new Promise(() => undefined);
      done.add(id);
    };
    const app = { database: await newDatabase(), prefix: newPrefix() };
    const options = { refresh: '20ms', hold: '300ms', onExpired } as const;
    const { stock, figures } = await openShop(app, options);
    await openShop(app, options);
    await stock.create('a', { stock: 200 });
    await stock.reserve(one(), { id: 'patient' });
    await Promise.all(times(120, (id) => stock.reserve(one(), { id, ttl: '1ms' })));
    await eventually(() => done.size === 120);
    await eventually(async () => expect(await figures()).toEqual([199, 1, 0]));
    expect(expired).toHaveLength(120);
    expect(await codeOf(stock.confirm(5))).toBe('RESERVATION_EXPIRED');
    expect(await stock.release(5)).toEqual({ released: false, state: 'expired' });
  });

  it('refuses a late confirm even before the units are back', async () => {
    const { stock } = await setUp({ refresh: '1h' });
    await stock.create('a', { stock: 1 });
    const { expiresAt } = await stock.reserve(one(), { id: 'r', ttl: '5ms' });
    await eventually(() => Date.now() > expiresAt.getTime());
    expect(await codeOf(stock.confirm('r'))).toBe('RESERVATION_EXPIRED');
  });

  it('lets payment or expiry win, never both, and tells the payer which', async () => {
    const expired = new Set<string>();
    const { stock, figures } = await setUp({ refresh: '20ms', onExpired: (id) => expired.add(id) });
    await stock.create('a', { stock: 60 });
    const codes = await Promise.all(
      times(60, async (id) => {
        const { expiresAt } = await stock.reserve(one(), { id, ttl: '150ms' });
        await eventually(() => Date.now() > expiresAt.getTime() - 60 + 2 * id);
        return codeOf(stock.confirm(id));
      }),
    );
    const late = times(60, String).filter((id) => codes[id] === 'RESERVATION_EXPIRED');
    expect(codes.filter((code) => code === 'no error')).toHaveLength(60 - late.length);
    await eventually(async () => expect(await figures()).toEqual([late.length, 0, 60 - late.length]));
    await eventually(() => expect(expired).toEqual(new Set(late)));
  });

  it('forgets an id after keepIds, but never an open reservation', async () => {
    const { stock } = await setUp({ keepIds: '100ms', hold: '100ms' });
    await stock.create('a', { stock: 9 });
    await stock.reserve(one(), { id: 'open' });
    await stock.deduct(one(), { id: 'x' });
    await eventually(async () => !(await stock.deduct(one(), { id: 'x' })).replayed);
    expect((await stock.confirm('open')).replayed).toBe(false);
  });

  it('rejects bad input by name, and changes nothing', async () => {
    const { stock, figures } = await setUp();
    await stock.create('a', { stock: 20 });
    const loose = stock as never as Record<string, (...args) => Promise<unknown>>;
    const calls = [
      ...[-5, 0, 1.5, '0x10', '2', NaN, 2 ** 53, null].map((n) => [
        'quantity',
        loose.deduct([{ sku: 'a', quantity: n }]),
      ]),
      ['lines', loose.deduct({ sku: 'a', quantity: 1 })],
      ['lines', loose.deduct([])],
      ['1 to 200', loose.deduct(times(201, () => one()[0]))],
      ['line', loose.tryDeduct([null])],
      ['sku', loose.deduct([{ quantity: 1 }])],
      ['id', loose.deduct(one(), { id: '' })],
      ['options', loose.deduct(one(), 'order-1')],
      ['id', loose.reserve(one(), {})],
      ['only lines, id, tx', loose.refund('sale', one())],
      ['only lines, id, tx', loose.refund('sale', one()[0])],
      ['ttl', loose.reserve(one(), { id: 1, ttl: 900 })],
      ['change', loose.adjust('a', 0.5)],
      ['stock', loose.create('b', { stock: -1 })],
      ['price', loose.create('b', { stock: 1, price: 19.9 })],
      ['perBuyer', loose.update('a', { perBuyer: 0 })],
      ['only price, perBuyer', loose.update('a', { stock: 5 })],
      ['skus', loose.getMany('a')],
    ] as [string, Promise<unknown>][];
    const errors = await Promise.all(calls.map(([, call]) => call.catch((error) => error)));
    errors.forEach((error, at) => {
      expect(error).toBeInstanceOf(InvalidArgumentError);
      expect(error.message).toContain(calls[at]![0]);
    });
    expect([await figures(), await stock.get('b')]).toEqual([[20, 0, 0], null]);
  });
});
