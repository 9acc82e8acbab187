import { randomInt } from 'node:crypto';
import { DataSource } from 'typeorm';
import { RedisInventories } from 'nestjs-redis-toolkit';
import { Transactions } from '../../src/core/transaction.js';
import { report, serveCommands } from '../support/serve-commands.js';
import { watchedStore } from './watched-store.js';

void serveCommands((app, { inventory }) => {
  const dataSource = app.get(DataSource);
  let fatalStep: string | undefined;
  const step = (name: string) => name === fatalStep && process.kill(process.pid, 'SIGKILL');

  const stock = app.get(RedisInventories).define('main', {
    ...inventory,
    store: watchedStore(app, async (method, args, proceed) => {
      const name = method === 'apply' && args[1] ? 'apply in tx' : method;
      step(`before ${name}`);
      const result = await proceed();
      step(`after ${name}`);
      return result;
    }),
    async onExpired(id) {
      step('in onExpired');
      await report({ expired: id });
    },
  });

  const rollBack = new Error('roll back');
  const inTransaction = (id: string, lines, commits: boolean) =>
    dataSource.transaction(async (tx) => {
      app
        .get(Transactions)
        .require(tx)
        .afterCompletion(() => step('after COMMIT'));
      const result = await stock.tryDeduct(lines, { id, tx });
      if (!result.ok || result.replayed) return result;
      step('in tx');
      await tx.query(`INSERT INTO orders VALUES ('${id}')`);
      if (!commits) throw rollBack;
      return result;
    });

  /** One buyer. Most winners give their unit back in some way, so that units stay in play to the end. */
  async function attempt(id: string) {
    const [lines, luck] = [[{ sku: 'a', quantity: 1 }], randomInt(100)];
    if (luck < 30) {
      if (!(await stock.tryReserve(lines, { id, ttl: '300ms' })).ok) return;
      if (luck < 12) return void (await stock.release(id));
      if (luck < 22) return;
      await stock.confirm(id);
    } else if (luck < 45) {
      if (!(await inTransaction(`tx-${id}`, lines, luck < 40)).ok) return;
      id = `tx-${id}`;
    } else {
      // An attempt with no clear answer is made again, as a client would.
      const deduct = () => stock.tryDeduct(lines, { id });
      if (!(await deduct().catch(deduct)).ok) return;
    }
    await report({ sold: id });
    if (randomInt(100) < 93) await stock.refund(id, { id: `refund-${id}` });
  }

  return {
    dieAt: (name: string) => void (fatalStep = name),
    deduct: (id: string, withTx: boolean) =>
      withTx
        ? inTransaction(id, [{ sku: 'a', quantity: 1 }], true)
        : stock.deduct([{ sku: 'a', quantity: 1 }], { id }),
    reserve: (id: string) => stock.reserve([{ sku: 'a', quantity: 1 }], { id, ttl: '1ms' }),
    /** Resolves to the codes of the attempts that failed. */
    async sell(ids: string[]) {
      const failures = await Promise.all(ids.map((id) => attempt(id).catch((error) => error)));
      return failures
        .filter((error) => error && error !== rollBack)
        .map((error) => error.code ?? error.message);
    },
  };
});
