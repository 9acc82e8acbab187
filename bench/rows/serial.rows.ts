import { RedisSerials, type FormattedSerialOptions, type Serial } from 'nestjs-redis-toolkit';
import { DataSource, type EntityManager } from 'typeorm';
import { expectEqual, forEachOf, sumOf, upTo } from '../inputs.js';
import type { Contender, Row } from '../row.js';
import type { Stage } from '../stage.js';

const ORDER = { format: 'ORD{yyyyMMdd}{seq:10}', timeZone: 'Asia/Shanghai' };
const SNOWFLAKE_LIMIT = 4096 * 1000;
const SCOPES = 1000;
const LONGEST_SCOPE = 128;

async function define(stage: Stage, options: Partial<FormattedSerialOptions>): Promise<Serial> {
  const app = await stage.app({ sql: options.durability !== 'redis' });
  return app.get(RedisSerials).define('order', { ...ORDER, ...options });
}

function bareIncrement(stage: Stage, fieldOf: (call: number) => string, step = 1): Contender[] {
  return stage.peers('bare HINCRBY', (name, redis, prefix) =>
    stage.loop(name, (call) => redis.hincrby(prefix, fieldOf(call), step), {
      check: (value) => value > 0,
      verify: async (calls) =>
        expectEqual(`The count of ${name}`, sumOf(await redis.hvals(prefix)), calls * step),
    }),
  );
}

/** With no fault there is no gap and no repeat, so the number after a round tells how many were issued. */
function counting(serial: Serial, step = 1, next = () => serial.next()): (calls: number) => Promise<void> {
  let rounds = 0;
  return async (calls) =>
    expectEqual('The next number', serial.parse(await next()).sequence, calls * step + ++rounds);
}

function nextRow(row: Omit<Row, 'setUp'>, options: Partial<FormattedSerialOptions>, count?: number): Row {
  return {
    ...row,
    async setUp(stage) {
      const serial = await define(stage, options);
      const ours = stage.loop<string | string[]>(
        'toolkit',
        count ? () => serial.nextMany(count) : () => serial.next(),
        { check: ({ length }) => length === (count ?? 21), verify: counting(serial, count) },
      );
      return { ours, peers: bareIncrement(stage, () => '0', count) };
    },
  };
}

/** One statement that raises a counter's row and tells its new value. */
async function raise(stage: Stage, tx: EntityManager): Promise<number> {
  if (stage.database === 'mariadb') {
    const statement = 'UPDATE numbers SET last = LAST_INSERT_ID(last + 1) WHERE id = 1';
    return (await tx.query<{ insertId: number }>(statement)).insertId;
  }
  const statement = 'UPDATE numbers SET last = last + 1 WHERE id = 1 RETURNING last';
  return (await tx.query<[[{ last: number }]]>(statement))[0][0].last;
}

export const rows: Row[] = [
  nextRow({ name: 'serial, ordered', target: 3, uses: ['redis'] }, {}),
  nextRow({ name: "serial, ordered, durability 'redis'", uses: ['redis'] }, { durability: 'redis' }),
  nextRow({ name: 'serial, ordered, nextMany of 100', uses: ['redis', 'sql'] }, {}, 100),
  {
    name: 'serial, 1,000 warm scopes',
    uses: ['redis', 'sql', 'keys', 'ids'],
    async setUp(stage) {
      const serial = await define(stage, { format: `{scope}-${ORDER.format}` });
      const scopes = upTo(SCOPES).map((at) => stage.inputs.key(String(at), LONGEST_SCOPE));
      const pick = stage.inputs.picker(SCOPES);
      const scopeOf = (call: number): string => scopes[pick(call)]!;
      // Each scope's range takes four grants to grow to this rate. The row times what comes after.
      const warm = async (at: number): Promise<void> => {
        for (const count of [10, 40, 160, 640]) await serial.nextMany(count, { scope: scopes[at] });
      };
      await forEachOf(SCOPES, warm, 8);
      const ours = stage.loop('toolkit', (call) => serial.next({ scope: scopeOf(call) }), {
        check: (number, call) => number.startsWith(`${scopeOf(call)}-`),
      });
      return { ours, peers: bareIncrement(stage, scopeOf) };
    },
  },
  nextRow({ name: 'serial, segment', target: 20, uses: ['sql'] }, { mode: 'segment' }),
  {
    name: 'serial, gapless, in transactions',
    uses: ['sql'],
    async setUp(stage) {
      const app = await stage.app({ sql: true });
      const serial = app.get(RedisSerials).define('invoice', { ...ORDER, mode: 'gapless' });
      const sql = app.get(DataSource);
      await sql.query('CREATE TABLE numbers (id int PRIMARY KEY, last int NOT NULL)');
      await sql.query('INSERT INTO numbers VALUES (1, 0)');
      const next = (): Promise<string> => sql.transaction((tx) => serial.next({ tx }));
      const peer = stage.loop('UPDATE of a counter row', () => sql.transaction((tx) => raise(stage, tx)), {
        check: (number) => number > 0,
        verify: async (calls) =>
          expectEqual(
            'The row',
            (await sql.query<[{ last: number }]>('SELECT last FROM numbers'))[0].last,
            calls,
          ),
      });
      return { ours: stage.loop('toolkit', next, { verify: counting(serial, 1, next) }), peers: [peer] };
    },
  },
  {
    name: 'serial, snowflake',
    target: 0.8,
    async setUp(stage) {
      const serial = (await stage.app({ sql: true }))
        .get(RedisSerials)
        .define('event', { mode: 'snowflake' });
      let previous = '';
      const ours = stage.loop('toolkit', () => serial.next(), {
        check: (id) => previous !== (previous = id),
      });
      const limit = {
        name: "the format's limit",
        measure: () => Promise.resolve({ value: SNOWFLAKE_LIMIT }),
      };
      return { ours, peers: [limit] };
    },
  },
  {
    name: 'serial, parse',
    async setUp(stage) {
      const serial = await define(stage, { durability: 'redis' });
      const numbers = await serial.nextMany(1000);
      const reading = (name: string, sequenceOf: (text: string) => number): Contender =>
        stage.loop(name, (call) => Promise.resolve(sequenceOf(numbers[call % 1000]!)), {
          check: (sequence, call) => sequence === (call % 1000) + 1,
        });
      return {
        ours: reading('toolkit', (text) => serial.parse(text).sequence),
        peers: [
          reading(
            'a RegExp',
            (text) => /^ORD(\d{4})(\d\d)(\d\d)(\d{10})$/.exec(text)!.slice(1).map(Number)[3]!,
          ),
        ],
      };
    },
  },
];
