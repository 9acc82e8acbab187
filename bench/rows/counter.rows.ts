import { randomUUID } from 'node:crypto';
import { RedisCounters, type Counter } from 'nestjs-redis-toolkit';
import { DataSource } from 'typeorm';
import type { Row } from '../row.js';

const idsUpTo = (count: number): number[] => Array.from({ length: count }, (_, id) => id);

function expectTotal(name: string, totals: (number | string | null)[], calls: number): void {
  const total = totals.reduce<number>((sum, one) => sum + Number(one), 0);
  if (total !== calls) throw new Error(`${name} counted ${total} of ${calls}`);
}

function verifier(views: Counter, ids: number[]): (calls: number) => Promise<void> {
  return async (calls) => expectTotal('The counter', await views.getMany(ids), calls);
}

function incrementRow(name: string, idCount: number, target: number): Row {
  const ids = idsUpTo(idCount);
  return {
    name,
    target,
    async setUp(stage) {
      const views = (await stage.app({ sql: true })).get(RedisCounters).define('views');
      return {
        ours: stage.loop('increment', (serial) => views.increment(serial % idCount), {
          verify: verifier(views, ids),
        }),
        peers: stage.peers('bare INCR', (peer, redis, prefix) =>
          stage.loop(peer, (serial) => redis.incr(`${prefix}:${serial % idCount}`), {
            verify: async (calls) =>
              expectTotal(peer, await redis.mget(ids.map((id) => `${prefix}:${id}`)), calls),
          }),
        ),
      };
    },
  };
}

function recordRow(name: string, idCount: number, callers: number): Row {
  const ids = idsUpTo(idCount);
  return {
    name,
    target: 10,
    callers,
    async setUp(stage) {
      const app = await stage.app({ sql: true });
      const views = app.get(RedisCounters).define('views');
      const sql = app.get(DataSource);
      await sql.query('CREATE TABLE view_events (event_id text PRIMARY KEY, id text NOT NULL)');
      const insert = 'INSERT INTO view_events VALUES ($1, $2) ON CONFLICT DO NOTHING';
      return {
        ours: stage.loop(
          'record',
          (serial) => views.record({ id: serial % idCount, eventId: randomUUID() }),
          {
            check: (isNew) => isNew,
            verify: verifier(views, ids),
          },
        ),
        peers: [
          stage.loop(
            'one INSERT per event',
            (serial) => sql.query(insert, [randomUUID(), serial % idCount]),
            {
              async verify(calls) {
                const [row] = await sql.query<{ count: string }[]>('SELECT count(*) FROM view_events');
                expectTotal('INSERT', [row!.count], calls);
              },
            },
          ),
        ],
      };
    },
  };
}

export const rows: Row[] = [
  incrementRow('counter increment, one hot id', 1, 3),
  incrementRow('counter increment, 10,000 ids', 10_000, 2.5),
  recordRow('counter record, one hot id', 1, 64),
  recordRow('counter record, 10,000 ids', 10_000, 64),
  recordRow('counter record, one hot id, 1,000 callers', 1, 1000),
];
