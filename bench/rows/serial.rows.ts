import { RedisSerials, type Serial } from 'nestjs-redis-toolkit';
import type { Contender, Row } from '../row.js';
import type { Stage } from '../stage.js';

const ORDER = { format: 'ORD{yyyyMMdd}{seq:10}', timeZone: 'Asia/Shanghai' };
const SNOWFLAKE_LIMIT = 4096 * 1000;
const SCOPES = 1000;

async function serialsOf(stage: Stage): Promise<RedisSerials> {
  return (await stage.app({ sql: true })).get(RedisSerials);
}

function bareIncrement(stage: Stage, fields = 1): Contender[] {
  return stage.peers('bare HINCRBY', (name, redis, prefix) =>
    stage.loop(name, (call) => redis.hincrby(prefix, String(call % fields), 1), {
      check: (value) => value > 0,
      async verify(calls) {
        const total = (await redis.hvals(prefix)).reduce((sum, value) => sum + Number(value), 0);
        if (total !== calls) throw new Error(`${name} counted ${total} of ${calls} calls`);
      },
    }),
  );
}

/** With no fault there is no gap and no repeat, so the number after a round tells how many were issued. */
function counting(stage: Stage, serial: Serial): Contender {
  let rounds = 0;
  return stage.loop('toolkit', () => serial.next(), {
    check: (number) => number.length === 21,
    async verify(calls) {
      const { sequence } = serial.parse(await serial.next());
      if (sequence !== calls + ++rounds)
        throw new Error(`${calls} calls were followed by number ${sequence}`);
    },
  });
}

export const rows: Row[] = [
  {
    name: 'serial, ordered',
    target: 3,
    async setUp(stage) {
      const serial = (await serialsOf(stage)).define('order', ORDER);
      return { ours: counting(stage, serial), peers: bareIncrement(stage) };
    },
  },
  {
    name: 'serial, 1,000 warm scopes',
    async setUp(stage) {
      const serial = (await serialsOf(stage)).define('order', {
        ...ORDER,
        format: `{scope}-${ORDER.format}`,
      });
      // Each scope's range takes four grants to grow to this rate. The row times what comes after.
      for (let scope = 0; scope < SCOPES; scope++) {
        for (const count of [10, 40, 160, 640]) await serial.nextMany(count, { scope });
      }
      const ours = stage.loop('toolkit', (call) => serial.next({ scope: call % SCOPES }), {
        check: (number, call) => number.startsWith(`${call % SCOPES}-`),
      });
      return { ours, peers: bareIncrement(stage, SCOPES) };
    },
  },
  {
    name: 'serial, segment',
    target: 20,
    async setUp(stage) {
      const serial = (await serialsOf(stage)).define('order', { ...ORDER, mode: 'segment' });
      return { ours: counting(stage, serial), peers: bareIncrement(stage) };
    },
  },
  {
    name: 'serial, snowflake',
    target: 0.8,
    async setUp(stage) {
      const serial = (await serialsOf(stage)).define('event', { mode: 'snowflake' });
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
];
