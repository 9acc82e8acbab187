import { Exclude, instanceToPlain } from 'class-transformer';
import fc from 'fast-check';
import { Codec } from '../../src/cache/codec.js';
import { copierOf } from '../../src/cache/copier.js';
import { fleet } from './source.js';

class Address {
  city = 'Oslo';
  @Exclude() doorCode = '1234';
}

class User {
  @Exclude() password = 'secret';
  addresses = [new Address()];
  born = new Date(86_400_000);
  visits = 2n ** 70n;
  avatar = Buffer.from([0, 255]);
  scores = new Map([[1, new Set([new Date(0)])]]);
  gone = undefined;
}

class Money {
  readonly #cents;
  constructor(cents: bigint) {
    this.#cents = cents;
  }
  get cents() {
    return this.#cents;
  }
}

describe.each(['define', 'defineHash'])('the types of a value, with %s', (define) => {
  it.each([
    ['listed', { type: User, types: [Address] }, 1],
    ['not listed', {}, 2],
  ])('are the same on a miss and on every kind of hit, with classes %s', async (_, options, loadCount) => {
    const { cache, join, loads } = await fleet({ 1: new User() }, options, {}, define);
    const other = await join({ local: {} });
    for (const reader of [cache, cache, other, other, other]) {
      const user = await reader.get(1);
      expect(user).toStrictEqual(new User());
      expect(JSON.stringify(instanceToPlain({ ...user, visits: 0 }).addresses)).toBe('[{"city":"Oslo"}]');
      expect(instanceToPlain(user)).not.toHaveProperty('password');
    }
    expect(loads).toHaveLength(loadCount);
  });

  it('makes a plain row an instance of type', async () => {
    const { cache } = await fleet({ 1: { password: 'secret' } }, { type: User }, {}, define);
    for (let round = 0; round < 2; round++) expect(instanceToPlain(await cache.get(1))).toEqual({});
  });

  it('keeps a class with hidden state once told how, and refuses it until then', async () => {
    const { cache, join } = await fleet({ 1: { price: new Money(5n) } }, {}, {}, define);
    await expect(cache.get(1)).rejects.toThrow(/value.price is a Money.*\{ type, encode, decode \}/);
    const types = [{ type: Money, encode: ({ cents }) => cents, decode: (cents) => new Money(cents) }];
    const told = await join({ types, local: {} });
    for (let round = 0; round < 3; round++) expect((await told.get(1)).price.cents).toBe(5n);
  });
});

describe('the codec', () => {
  const codec = new Codec('test');

  it('gives back any value, and so does the local copier', () => {
    const key = fc.oneof(fc.string(), fc.constantFrom('__proto__', '$class', '$Date', '$', ''));
    const values = [
      fc.double(),
      fc.string({ unit: 'binary' }),
      key,
      fc.constantFrom(null, undefined, true, '\ud800'),
    ];
    const options = {
      key,
      values,
      withBigInt: true,
      withDate: true,
      withMap: true,
      withSet: true,
      withTypedArray: true,
    };
    const check = (value) => {
      const text = Buffer.from(codec.encode(value)).toString();
      for (const copy of [codec.decode(text), copierOf(text, codec)()])
        expect(fc.stringify(copy)).toBe(fc.stringify(value));
    };
    fc.assert(fc.property(fc.anything(options), check), { seed: 6, numRuns: 1000 });
  });

  it.each(['price', '__proto__'])('copies the own field %s past an inherited setter', (name) => {
    class Item {
      set price(_) {
        throw new Error('the setter ran');
      }
    }
    const item = Object.defineProperty(new Item(), name, { value: { cents: 5 }, enumerable: true });
    const own = new Codec('test');
    const copy = copierOf(own.encode(item), own)();
    expect(copy).toBeInstanceOf(Item);
    expect(Object.entries(copy)).toEqual([[name, { cents: 5 }]]);
  });

  it('reads what earlier releases stored', () => {
    const stored =
      't["$class","Address",{"at":["$Date",5],"n":["$bigint","7"],"raw":["$array",["$x"]],"b":["$Buffer","AP8="]}]';
    expect(new Codec('test', Address).decode(stored)).toEqual({
      at: new Date(5),
      n: 7n,
      raw: ['$x'],
      b: Buffer.from([0, 255]),
    });
  });

  it('names what it cannot store', () => {
    const loop = { a: {} };
    loop.a = loop;
    const twin = () => new (class Twin {})();
    expect(() => codec.encode({ a: [() => 1] })).toThrow('value.a.0 is a function');
    expect(() => codec.encode({ posts: Promise.resolve() })).toThrow('value.posts is a Promise');
    expect(() => codec.encode(loop)).toThrow('refers to itself');
    expect(() => codec.encode([twin(), twin()])).toThrow('two different classes are named Twin');
  });
});
