import type { Tx } from '../../core/transaction.js';
import { StockConflictError } from '../../inventory/inventory.errors.js';
import type { NewStockItem, StockItem } from '../../inventory/inventory.js';
import type {
  BuyerKey,
  EntryTask,
  InventoryRows,
  ItemChange,
  StockChanges,
} from '../../inventory/inventory.store.js';
import { commitAlone } from '../sql/commit-alone.js';
import { among, compose, parameter, type Query } from '../sql/query.js';
import { SqlSyntax, type Sql } from '../sql/sql.js';
import type { StorePool } from '../sql/store-pool.js';
import { addToBuyers, readBuyers } from './buyers.js';
import { entryRounds } from './entry-steps.js';
import type { Shelf } from './shelf.js';
import { chunksOf } from './statements.js';
import { allOrNothing, runSteps } from './steps.js';
import { Shortage } from './stock-columns.js';
import { ENTRIES } from './tables.js';

const skusOf = (items: ItemChange[]): string[] => items.map(({ sku }) => sku);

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
    return this.pool.session((sql) => readBuyers(sql, this.inventory, keys));
  }

  entries(ids: string[]): Promise<Map<string, string>> {
    return this.pool.session(async (sql) => {
      const { text, parameters } = compose`SELECT id, body ${this.fromEntries(sql, ids)}`;
      const rows = await sql.rows<{ id: string; body: string }>(text, parameters);
      return new Map(rows.map(({ id, body }) => [id, body]));
    });
  }

  create(sku: string, item: Required<NewStockItem>, tx?: Tx): Promise<boolean> {
    const create = (sql: Sql): Promise<boolean> => this.shelf.create(sql, sku, item);
    return this.announced([sku], tx, async () => {
      const created = !tx && this.shelf.createsAtOnce ? await commitAlone(this.pool, create) : undefined;
      return created ?? this.inTransaction(tx, create);
    });
  }

  async apply(changes: StockChanges, tx?: Tx): Promise<void> {
    const { items } = changes;
    try {
      await this.announced(skusOf(items), tx, () => this.write(changes, tx));
    } catch (error) {
      if (!(error instanceof Shortage)) throw error;
      throw new StockConflictError({ reason: 'insufficient', sku: await this.shortOf(items) });
    }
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
    return this.pool.transaction((sql) => {
      const { text, parameters } = this.fromEntries(sql, ids);
      return sql.execute(`DELETE ${text} AND task = 'prune' AND due_at <= ?`, [...parameters, now]);
    });
  }

  private async write({ entries, buyers, items }: StockChanges, tx?: Tx): Promise<void> {
    const { pool, inventory, shelf } = this;
    const syntax = new SqlSyntax(pool.app);
    const rounds = entryRounds(syntax, inventory, entries);
    // After the entries, because every buyer waits for these rows.
    const last = [...(rounds.pop() ?? []), ...shelf.figureSteps(syntax, items)];
    const terms = shelf.termSteps(syntax, items);

    const alone = !tx && buyers.length + rounds.length + terms.length === 0 && allOrNothing(syntax, last);
    if (alone && (await commitAlone(pool, (sql) => sql.execute(alone.text, alone.parameters)))) return;
    await this.inTransaction(tx, async (sql) => {
      // A transaction that `prepare` gave a SKU's row may come for a buyer's next, so this one takes them in that order too.
      if (!tx && buyers.length > 0) await shelf.prepare?.(sql, skusOf(items));
      for (const chunk of chunksOf(buyers)) await addToBuyers(sql, inventory, chunk);
      for (const steps of [...rounds, last, terms]) await runSteps(sql, steps);
    });
  }

  /** Reads on the stores' own connection, which does not see the part of the changes that a `tx` has taken. */
  private async shortOf(changes: ItemChange[]): Promise<string> {
    const taking = changes.filter(({ stock }) => stock < 0);
    const items = taking.length > 1 ? await this.items(skusOf(taking)) : undefined;
    return (taking.find(({ sku, stock }) => (items?.get(sku)?.stock ?? 0) < -stock) ?? taking[0]!).sku;
  }

  private announced<Result>(
    skus: string[],
    tx: Tx | undefined,
    write: () => Promise<Result>,
  ): Promise<Result> {
    return this.shelf.announce && skus.length > 0 ? this.shelf.announce(skus, tx, write) : write();
  }

  private inTransaction<Result>(tx: Tx | undefined, work: (sql: Sql) => Promise<Result>): Promise<Result> {
    return tx ? work(this.pool.within(tx)) : this.pool.transaction(work);
  }

  private fromEntries(sql: Sql, ids: string[]): Query {
    const keys = ids.map((id) => sql.id(id));
    return compose`FROM ${sql.table(ENTRIES.name)}
      WHERE inventory = ${parameter(sql.id(this.inventory))} AND ${among(sql, 'id', keys)}`;
  }
}
