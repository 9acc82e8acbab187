import { EntitySchema } from 'typeorm';
import { DATABASES } from '../support/servers.js';
import { times } from '../support/wait.js';
import { countOk, openShop } from './shop.js';

const Part = new EntitySchema<Record<string, unknown>>({
  name: 'Part',
  columns: { id: { type: 'bigint', primary: true }, left: { type: Number, update: false } },
});
// Neighbours that are one double, and that sort otherwise as text.
const SKUS = ['9007199254740992', '9007199254740993', '10000000000000000'];

describe.each(DATABASES)('stock without a tx on $name', ({ newDatabase, dialect }) => {
  it('sells whole orders, and no more than there is, when two Redis copies disagree', async () => {
    // PostgreSQL then refuses a lone statement that had to wait for a row.
    const extra = dialect === 'postgres' ? { options: '-c default_transaction_isolation=serializable' } : {};
    const app = { database: await newDatabase(), typeorm: { entities: [Part], extra } };
    const table = { entity: Part, sku: 'id', stock: 'left' };
    const shops = [await openShop(app, { table }), await openShop(app, { table })];
    for (const sku of SKUS) await shops[0]!.stock.create(sku, { stock: 100 });
    const lines = SKUS.map((sku, at) => ({ sku, quantity: at + 1 }));
    const buy = async (buyer: number) => {
      const [{ stock }, results] = [shops[buyer % 2]!, [] as { ok: boolean }[]];
      const order = buyer % 3 ? lines : lines.toReversed();
      for (let at = 0; at < 10; at++) results.push(await stock.tryDeduct(order, { id: `${buyer}.${at}` }));
      return results;
    };
    const sold = countOk((await Promise.all(times(8, buy))).flat());
    const rows = await shops[0]!.dataSource.getRepository(Part).find({ order: { id: 'ASC' } });
    expect([sold, rows.map(({ left }) => left)]).toEqual([33, [67, 34, 1]]);
  });
});
