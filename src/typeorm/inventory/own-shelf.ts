import type { NewStockItem, StockItem, StockTerms } from '../../inventory/inventory.js';
import type { ItemChange } from '../../inventory/inventory.store.js';
import type { Sql } from '../sql/sql.js';
import { addToFigures, whereSkus, type Shelf, type StockColumns } from './shelf.js';
import { insertNew } from './statements.js';
import { ITEMS } from './tables.js';

type ItemRow = Record<'stock' | 'reserved' | 'sold' | 'per_buyer', unknown> & {
  sku: string;
  price: string | null;
};

/** SKUs in the toolkit's own table. */
export class OwnShelf implements Shelf {
  constructor(private readonly inventory: string) {}

  async read(sql: Sql, skus: string[]): Promise<Map<string, StockItem>> {
    const columns = this.columns(sql);
    const [where, parameters] = whereSkus(columns, skus);
    const rows = await sql.rows<ItemRow>(
      `SELECT sku, stock, reserved, sold, price, per_buyer FROM ${columns.table} ${where}`,
      parameters,
    );
    return new Map(
      rows.map(({ sku, stock, reserved, sold, price, per_buyer: cap }) => [
        sku,
        {
          stock: Number(stock),
          reserved: Number(reserved),
          sold: Number(sold),
          price,
          perBuyer: cap === null ? null : Number(cap),
        },
      ]),
    );
  }

  async create(sql: Sql, sku: string, { stock, price, perBuyer }: Required<NewStockItem>): Promise<boolean> {
    const row = { inventory: sql.id(this.inventory), sku: sql.id(sku), stock, price, per_buyer: perBuyer };
    return (await insertNew(sql, ITEMS, [row])) === 1;
  }

  isOneStatement(changes: ItemChange[]): boolean {
    return changes.length === 1 && !changes[0]!.terms;
  }

  async change(sql: Sql, changes: ItemChange[]): Promise<void> {
    await addToFigures(sql, this.columns(sql), changes);
    for (const { sku, terms } of changes) if (terms) await this.setTerms(sql, sku, terms);
  }

  async setTerms(sql: Sql, sku: string, { price, perBuyer }: StockTerms): Promise<void> {
    const columns = this.columns(sql);
    const [where, parameters] = whereSkus(columns, [sku]);
    for (const [column, value] of Object.entries({ price, per_buyer: perBuyer })) {
      if (value === undefined) continue;
      await sql.execute(`UPDATE ${columns.table} SET ${column} = ? ${where}`, [value, ...parameters]);
    }
  }

  private columns(sql: Sql): StockColumns {
    return {
      table: sql.table(ITEMS.name),
      sku: 'sku',
      skuText: 'sku',
      figures: { stock: 'stock', reserved: 'reserved', sold: 'sold' },
      scope: ['inventory = ?', sql.id(this.inventory)],
      parameter: (sku) => sql.id(sku),
    };
  }
}
