import { messageOf, OutcomeUnknownError, RedisToolkitError } from '../../core/errors.js';
import type { Tx } from '../../core/transaction.js';
import { StockConflictError } from '../../inventory/inventory.errors.js';
import type { NewStockItem, StockItem } from '../../inventory/inventory.js';
import type {
  BuyerChange,
  BuyerKey,
  EntryRow,
  EntryTask,
  InventoryRows,
  ItemChange,
  StockChanges,
} from '../../inventory/inventory.store.js';
import { wasRefused } from '../sql/failure.js';
import type { Sql } from '../sql/sql.js';
import type { StorePool } from '../sql/store-pool.js';
import type { Shelf } from './shelf.js';
import { chunksOf, insertNew, insertOrAdd, marks } from './statements.js';
import { BUYERS, ENTRIES } from './tables.js';

export class SqlInventoryRows implements InventoryRows {
  constructor(
    private readonly pool: StorePool,
    private readonly inventory: string,
    private readonly shelf: Shelf,
  ) {}

  items(skus: string[]): Promise<Map<string, StockItem>> {
    return this.pool.session((sql) => this.shelf.read(sql, skus));
  }

  bought(keys: BuyerKey[]): Promise<number[]> {
    return this.pool.session((sql) => this.readBuyers(sql, keys));
  }

  entries(ids: string[]): Promise<Map<string, string>> {
    return this.pool.session(async (sql) => {
      const rows = await sql.rows<{ id: string; body: string }>(
        `SELECT id, body FROM ${sql.table(ENTRIES.name)} WHERE inventory = ? AND id IN (${marks(ids)})`,
        [this.inventory, ...ids].map((text) => sql.id(text)),
      );
      return new Map(rows.map(({ id, body }) => [id, body]));
    });
  }

  create(sku: string, item: Required<NewStockItem>, tx?: Tx): Promise<boolean> {
    return this.write(tx, (sql) => this.shelf.create(sql, sku, item));
  }

  async apply({ entries, buyers, items }: StockChanges, tx?: Tx): Promise<void> {
    const isOneStatement = entries.length + buyers.length === 0 && this.shelf.isOneStatement(items);
    if (!tx && isOneStatement && (await this.changeAlone(items))) return;
    await this.write(tx, async (sql) => {
      await this.writeEntries(sql, entries);
      // A transaction that `prepare` gave a SKU's row may come for a buyer's next, so this one takes them in that order too.
      if (!tx && buyers.length > 0)
        await this.shelf.prepare?.(
          sql,
          items.map(({ sku }) => sku),
        );
      for (const chunk of chunksOf(buyers)) await this.addToBuyers(sql, chunk);
      // Last, because every buyer waits for these rows.
      if (items.length > 0) await this.shelf.change(sql, items);
    });
  }

  async prepare(skus: string[], tx: Tx): Promise<void> {
    // A tx of another DataSource is refused here, at the call.
    const sql = this.pool.within(tx);
    await this.shelf.prepare?.(sql, skus);
  }

  due(task: EntryTask, now: number, limit: number): Promise<string[]> {
    return this.pool.session(async (sql) => {
      const rows = await sql.rows<{ id: string }>(
        `SELECT id FROM ${sql.table(ENTRIES.name)} WHERE task = ? AND inventory = ? AND due_at <= ? ` +
          `ORDER BY due_at LIMIT ${limit}`,
        [task, sql.id(this.inventory), now],
      );
      return rows.map(({ id }) => id);
    });
  }

  async prune(now: number, limit: number): Promise<number> {
    const ids = await this.due('prune', now, limit);
    if (ids.length === 0) return 0;
    return this.pool.transaction((sql) =>
      sql.execute(
        `DELETE FROM ${sql.table(ENTRIES.name)} WHERE task = 'prune' AND due_at <= ? AND inventory = ? ` +
          `AND id IN (${marks(ids)})`,
        [now, ...[this.inventory, ...ids].map((text) => sql.id(text))],
      ),
    );
  }

  private write<Result>(tx: Tx | undefined, work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return tx ? work(this.pool.within(tx)) : this.pool.transaction(work);
  }

  /**
   * Saves the round trips of BEGIN and COMMIT. Resolves to false if the server refused the statement, as it may
   * at a default isolation level above READ COMMITTED.
   */
  private changeAlone(items: ItemChange[]): Promise<boolean> {
    return this.pool.session(async (sql) => {
      await sql.runner.connect();
      try {
        await this.shelf.change(sql, items);
        return true;
      } catch (error) {
        if (error instanceof RedisToolkitError) throw error;
        if (wasRefused(error)) return false;
        throw new OutcomeUnknownError(`the UPDATE got no answer (${messageOf(error)})`, error);
      }
    });
  }

  private async writeEntries(sql: Sql, entries: EntryRow[]): Promise<void> {
    const inventory = sql.id(this.inventory);
    const added = entries
      .filter(({ revision }) => revision === 1)
      .map(({ id, body, task, dueAt }) => ({
        inventory,
        id: sql.id(id),
        revision: 1,
        body: sql.id(body),
        task,
        due_at: dueAt,
      }));
    if ((await insertNew(sql, ENTRIES, added)) < added.length) throw new StockConflictError();

    for (const { id, revision, body, task, dueAt } of entries) {
      if (revision === 1) continue;
      const matched = await sql.execute(
        `UPDATE ${sql.table(ENTRIES.name)} SET revision = ?, body = ?, task = ?, due_at = ? ` +
          'WHERE inventory = ? AND id = ? AND revision = ?',
        [revision, sql.id(body), task, dueAt, inventory, sql.id(id), revision - 1],
      );
      if (matched === 0) throw new StockConflictError();
    }
  }

  private async addToBuyers(sql: Sql, changes: BuyerChange[]): Promise<void> {
    const inventory = sql.id(this.inventory);
    const rows = changes.map(({ sku, buyer, units }) => ({
      inventory,
      sku: sql.id(sku),
      buyer: sql.id(buyer),
      units,
    }));
    await insertOrAdd(sql, BUYERS, ['inventory', 'sku', 'buyer'], rows);
    // The rows are locked now, so these are their last counts.
    const risen = changes.filter(({ units }) => units > 0);
    const counts = await this.readBuyers(sql, risen);
    const over = risen.find(({ limit }, at) => counts[at]! > limit);
    if (over) throw new StockConflictError({ reason: 'buyer-limit', sku: over.sku });
  }

  private async readBuyers(sql: Sql, keys: BuyerKey[]): Promise<number[]> {
    if (keys.length === 0) return [];
    const skus = [...new Set(keys.map(({ sku }) => sku))];
    const buyers = [...new Set(keys.map(({ buyer }) => buyer))];
    const rows = await sql.rows<BuyerKey & { units: unknown }>(
      `SELECT sku, buyer, units FROM ${sql.table(BUYERS.name)} WHERE inventory = ? AND sku IN (${marks(skus)}) ` +
        `AND buyer IN (${marks(buyers)})`,
      [this.inventory, ...skus, ...buyers].map((text) => sql.id(text)),
    );
    const counts = new Map(rows.map(({ sku, buyer, units }) => [`${sku}\0${buyer}`, Number(units)]));
    return keys.map(({ sku, buyer }) => counts.get(`${sku}\0${buyer}`) ?? 0);
  }
}
