import { join } from 'node:path';
import { newPrefix } from '../support/app.js';
import { DATABASES, newDatabase } from '../support/servers.js';
import { eventually } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import { codeOf, one, openShop } from './shop.js';

const inventory = { refresh: '20ms', hold: '200ms' } as const;

async function crash(database: string, step: string, ...command: [string, ...unknown[]]) {
  const app = { database, prefix: newPrefix() };
  const expired: string[] = [];
  const [shop, worker] = [
    await openShop(app, { ...inventory, refresh: '1h' }),
    await startWorker(join(__dirname, 'seller.worker.ts'), { ...app, inventory }),
  ];
  await shop.dataSource.query('CREATE TABLE orders (id varchar(40))');
  await shop.stock.create('a', { stock: 1 });
  await worker.call('dieAt', step);
  await codeOf(worker.call(...command));
  await worker.exited;
  return { expired, ...(await openShop(app, { ...inventory, onExpired: (id) => expired.push(id) })) };
}

describe.each(DATABASES)('a process that is killed, on $name', ({ newDatabase }) => {
  it.each([
    ['after apply in tx', false],
    ['after COMMIT', true],
  ])('%s strands no unit, and its retry deducts once', async (step, replayed) => {
    const { stock, stored, figures } = await crash(await newDatabase(), step, 'deduct', 'x', true);
    expect(await eventually(() => stock.deduct(one(), { id: 'x' }))).toMatchObject({ replayed });
    await eventually(async () =>
      expect([await stored(), await figures()]).toEqual([
        [0, 0, 1],
        [0, 0, 1],
      ]),
    );
  });
});

it('calls onExpired again when the process that was calling it is killed', async () => {
  const { expired, stored } = await crash(await newDatabase(), 'in onExpired', 'reserve', 'r');
  await eventually(() => expired.includes('r'));
  expect(await stored()).toEqual([1, 0, 0]);
});
