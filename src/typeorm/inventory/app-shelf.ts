import { InvalidArgumentError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import type { Tx } from '../../core/transaction.js';
import type { NewStockItem, StockItem } from '../../inventory/inventory.js';
import type { ItemChange, StockTable } from '../../inventory/inventory.store.js';
import type { TypeOrmEntityWatcher } from '../cache/entity-watcher.js';
import { repeated } from '../sql/query.js';
import type { Sql, SqlSyntax } from '../sql/sql.js';
import type { StorePool } from '../sql/store-pool.js';
import { resolveTable, type AppTable } from './app-table.js';
import { OwnShelf } from './own-shelf.js';
import type { Shelf } from './shelf.js';
import { chunksOf, insertOrAdd } from './statements.js';
import { runSteps, type Step } from './steps.js';
import { addToFigures, lockRows, setTerms, whereSkus } from './stock-columns.js';
import { ITEMS } from './tables.js';

interface Row {
  readonly found: string;
  readonly stock: unknown;
  readonly price: string | null;
}

// MySQL fails a whole query over one SKU that the column's character set cannot hold.
const OUTSIDE_CHARSET = /^ER_(CANT_AGGREGATE_|IMPOSSIBLE_STRING_CONVERSION)/;

function codeOf(error: unknown): string {
  return (error as { code?: string }).code ?? '';
}

/** Stock and price in the app's table. The figures that it has no column for are in the toolkit's. */
export class AppShelf implements Shelf {
  private readonly table: AppTable;
  private readonly rest: OwnShelf;

  constructor(
    private readonly pool: StorePool,
    private readonly watcher: TypeOrmEntityWatcher,
    private readonly inventory: string,
    table: StockTable,
  ) {
    this.table = resolveTable(pool.app, inventory, table);
    this.rest = new OwnShelf(inventory);
  }

  async read(sql: Sql, asked: string[]): Promise<Map<string, StockItem>> {
    const rows = await this.find(sql, asked);
    if (rows.length === 0) return new Map();
    const rest = await this.rest.read(
      sql,
      rows.map(({ found }) => found),
    );
    // Keyed by the row's own text, so a SKU that matched only under the column's collation stays unknown.
    return new Map(
      rows.map(({ found, stock, price }) => [
        found,
        { reserved: 0, sold: 0, perBuyer: null, ...rest.get(found), stock: Number(stock), price },
      ]),
    );
  }

  async create(sql: Sql, sku: string, { stock, price, perBuyer }: Required<NewStockItem>): Promise<boolean> {
    const { table } = this;
    if (!table.canHold(sku))
      throw new InvalidArgumentError(`sku does not fit the type of its column: ${quote(sku)}`);
    table.checkPrice(price);
    // An INSERT would fail over the table's other required columns before it noticed that the row exists.
    if ((await this.find(sql, [sku])).length > 0) return false;
    const row = {
      [table.sku]: sku,
      [table.figures.stock]: stock,
      ...(price !== null && { [table.price!]: price }),
    };
    const values = Object.values(row);
    const insert = `INSERT INTO ${table.table} (${Object.keys(row).join(', ')}) VALUES (${repeated(values.length)})`;
    if (!(await insertUnlessTaken(sql, insert, values))) return false;
    const changes = [{ sku, stock: 0, reserved: 0, sold: 0, terms: { perBuyer } }];
    await runSteps(sql, this.addToRest(sql, changes));
    await runSteps(sql, this.termSteps(sql, changes));
    return true;
  }

  // In MySQL an order's foreign key takes a shared lock on its product, and two orders that had one would deadlock.
  async prepare(sql: Sql, skus: string[]): Promise<void> {
    if (sql.dialect === 'mysql' && this.table.isReferenced) await lockRows(sql, this.table, skus);
  }

  announce<Result>(skus: string[], tx: Tx | undefined, write: () => Promise<Result>): Promise<Result> {
    return this.watcher.announce(this.table.entity, () => this.primaryKeysOf(skus), tx, write);
  }

  figureSteps(syntax: SqlSyntax, changes: ItemChange[]): Step[] {
    // The app's rows come first, because the caller's transaction may have locked them already.
    return [...addToFigures(syntax, this.table, changes), ...this.addToRest(syntax, changes)];
  }

  termSteps(syntax: SqlSyntax, changes: ItemChange[]): Step[] {
    const { table, rest } = this;
    for (const { terms } of changes) table.checkPrice(terms?.price ?? null);
    return [
      ...setTerms(syntax, table, changes, table.price ? { price: table.price } : {}),
      ...setTerms(syntax, rest.columns(syntax), changes, { perBuyer: 'per_buyer' }),
    ];
  }

  /** Unknown if a row is yet to be committed. */
  private async primaryKeysOf(skus: string[]): Promise<string[] | 'unknown'> {
    const { table, skuText, keyText } = this.table;
    if (keyText === skuText) return skus;
    if (!skus.every((sku) => this.table.canHold(sku))) return 'unknown';
    const rows = await this.pool.session((sql) => {
      const { text, parameters } = whereSkus(sql, this.table, skus);
      return sql.rows<{ id: string }>(`SELECT ${keyText} AS id FROM ${table} ${text}`, parameters);
    });
    return rows.length === skus.length ? rows.map(({ id }) => id) : 'unknown';
  }

  private async find(sql: Sql, asked: string[]): Promise<Row[]> {
    const { table, skuText, figures, priceText, onSale } = this.table;
    const skus = asked.filter((sku) => this.table.canHold(sku));
    if (skus.length === 0) return [];
    const { text: where, parameters } = whereSkus(sql, this.table, skus);
    const select = `SELECT ${skuText} AS found, ${figures.stock} AS stock, ${priceText} AS price FROM ${table}`;
    try {
      return await sql.rows(`${select} ${where} AND ${onSale}`, parameters);
    } catch (error) {
      if (!OUTSIDE_CHARSET.test(codeOf(error))) throw error;
      if (skus.length === 1) return [];
      const half = skus.length >> 1;
      return [...(await this.find(sql, skus.slice(0, half))), ...(await this.find(sql, skus.slice(half)))];
    }
  }

  private addToRest(syntax: SqlSyntax, changes: ItemChange[]): Step[] {
    const inventory = syntax.id(this.inventory);
    const rows = changes.map(({ sku, reserved, sold }) => ({
      inventory,
      sku: syntax.id(sku),
      reserved,
      sold,
    }));
    return chunksOf(rows).map((chunk) => ({
      statement: insertOrAdd(syntax, ITEMS, ['inventory', 'sku'], chunk),
    }));
  }
}

// MySQL's INSERT IGNORE would also fill the table's other required columns with zeros.
async function insertUnlessTaken(sql: Sql, insert: string, values: unknown[]): Promise<boolean> {
  if (sql.dialect === 'postgres')
    return (await sql.execute(`${insert} ON CONFLICT DO NOTHING`, values)) === 1;
  try {
    return (await sql.execute(insert, values)) === 1;
  } catch (error) {
    if (codeOf(error) === 'ER_DUP_ENTRY') return false;
    throw error;
  }
}
