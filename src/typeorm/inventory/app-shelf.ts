import type { DataSource } from 'typeorm';
import { InvalidArgumentError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import type { NewStockItem, StockItem } from '../../inventory/inventory.js';
import type { ItemChange, StockTable } from '../../inventory/inventory.store.js';
import type { Sql } from '../sql/sql.js';
import { resolveTable, type AppTable } from './app-table.js';
import { OwnShelf } from './own-shelf.js';
import { addToFigures, lockInOrder, whereSkus, type Shelf } from './shelf.js';
import { insertOrAdd, marks } from './statements.js';
import { ITEMS } from './tables.js';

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
    dataSource: DataSource,
    private readonly inventory: string,
    table: StockTable,
  ) {
    this.table = resolveTable(dataSource, inventory, table);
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
    const insert = `INSERT INTO ${table.table} (${Object.keys(row).join(', ')}) VALUES (${marks(values)})`;
    if (!(await insertUnlessTaken(sql, insert, values))) return false;
    await this.changeRest(sql, [{ sku, stock: 0, reserved: 0, sold: 0, terms: { perBuyer } }]);
    return true;
  }

  // In MySQL an order's foreign key takes a shared lock on its product, and two orders that had one would deadlock.
  async prepare(sql: Sql, skus: string[]): Promise<void> {
    if (sql.dialect === 'mysql' && this.table.isReferenced) await lockInOrder(sql, this.table, skus);
  }

  isOneStatement(): boolean {
    return false;
  }

  async change(sql: Sql, changes: ItemChange[]): Promise<void> {
    // The app's rows come first, because the caller's transaction may have locked them already.
    await addToFigures(sql, this.table, changes);
    await this.changeRest(sql, changes);
    for (const { sku, terms: { price } = {} } of changes) {
      if (price === undefined) continue;
      this.table.checkPrice(price);
      const [where, parameters] = whereSkus(this.table, [sku]);
      if (this.table.price) {
        await sql.execute(`UPDATE ${this.table.table} SET ${this.table.price} = ? ${where}`, [
          price,
          ...parameters,
        ]);
      }
    }
  }

  private async find(
    sql: Sql,
    asked: string[],
  ): Promise<{ found: string; stock: unknown; price: string | null }[]> {
    const { table, skuText, figures, priceText, onSale } = this.table;
    const skus = asked.filter((sku) => this.table.canHold(sku));
    if (skus.length === 0) return [];
    const [where, parameters] = whereSkus(this.table, skus);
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

  private async changeRest(sql: Sql, changes: ItemChange[]): Promise<void> {
    const inventory = sql.id(this.inventory);
    const rows = changes.map(({ sku, reserved, sold }) => ({ inventory, sku: sql.id(sku), reserved, sold }));
    await insertOrAdd(sql, ITEMS, ['inventory', 'sku'], rows);
    for (const { sku, terms } of changes)
      if (terms) await this.rest.setTerms(sql, sku, { perBuyer: terms.perBuyer });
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
