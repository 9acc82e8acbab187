import { setTimeout as sleep } from 'node:timers/promises';
import { DataSource } from 'typeorm';
import { RedisCaches } from 'nestjs-redis-toolkit';
import { requireTransaction } from '../../src/typeorm/transaction/track.js';
import { report, serveCommands } from '../support/serve-commands.js';
import { Score } from './score.js';

// One monotonic clock for all processes of a machine.
const now = () => Number(process.hrtime.bigint() / 1000n);
const pick = (list) => list[Math.floor(Math.random() * list.length)];

void serveCommands(
  (app, { ids }) => {
    const sql = app.get(DataSource);
    const load = async (id) => {
      const member = await sql.manager.findOneBy(Score, { id });
      await sleep(Math.random() ** 3 * 30);
      return member;
    };
    const options = { load, ttl: '200ms', stale: '1m', loadTimeout: '5s' };
    const caches = app.get(RedisCaches);
    const plain = caches.define('plain', { ...options, tags: ({ id }) => [id] });
    const hash = caches.defineHash('hash', options);
    const tied = caches.define('tied', { ...options, entity: Score });

    const bump = async (manager, id) =>
      (await manager.query('UPDATE member SET score = score + 1 WHERE id = $1 RETURNING score', [id]))[0][0]
        .score;
    const tell = (id, score, within?) =>
      Promise.all([
        pick([
          () => plain.invalidate(id, within),
          () => plain.invalidateTag(id, within),
          () => plain.clear(within),
        ])(),
        pick([() => hash.invalidate(id, within), () => hash.patch(id, { score }, within)])(),
      ]);
    const writeInTransaction = (id, afterCommit?) =>
      sql.transaction(async (tx) => {
        // Added first, so that it runs before the caches hear of the COMMIT.
        if (afterCommit) requireTransaction(tx).afterCompletion(() => afterCommit(score));
        const score = await bump(tx, id);
        await tell(id, score, { tx });
        return score;
      });
    const writeAlone = async (id) => {
      const score = await bump(sql, id);
      await tell(id, score);
      return score;
    };

    let running = true;
    const loop = async (step) => {
      while (running) await step(pick(ids));
    };
    const read = async (id) => {
      const began = now();
      const member = await pick([
        () => plain.get(id),
        () => hash.getFields(id, ['score']),
        () => hash.get(id),
        () => tied.get(id),
      ])();
      void report({ kind: 'read', id, at: began, score: member.score });
    };
    const write = async (id) => {
      const score = await pick([writeInTransaction, writeAlone])(id);
      await report({ kind: 'write', id, score, at: now() });
      await sleep(Math.random() * 150);
    };

    return {
      run: () => Promise.all([write, ...Array(6).fill(read)].map(loop)),
      stop: () => void (running = false),
      dieAfterCommit: (id) =>
        writeInTransaction(id, async (score) => {
          await report({ kind: 'write', id, score, at: now() });
          process.kill(process.pid, 'SIGKILL');
        }),
    };
  },
  { typeorm: { entities: [Score], synchronize: false } },
);
