import type { NewStockItem, StockItem } from '../../inventory/inventory.js';
import type { ItemChange } from '../../inventory/inventory.store.js';
import { compose, parameter } from '../sql/query.js';
import type { Sql, SqlSyntax } from '../sql/sql.js';
import type { Shelf } from './shelf.js';
import { insertNew } from './statements.js';
import type { Step } from './steps.js';
import { addToFigures, setTerms, whereSkus, type StockColumns } from './stock-columns.js';
import { ITEMS } from './tables.js';

type ItemRow = Record<'stock' | 'reserved' | 'sold' | 'per_buyer', unknown> & {
  sku: string;
  price: string | null;
};

/** SKUs in the toolkit's own table. */
export class OwnShelf implements Shelf {
  readonly createsAtOnce = true;

  constructor(private readonly inventory: string) {}

  async read(sql: Sql, skus: string[]): Promise<Map<string, StockItem>> {
    const columns = this.columns(sql);
    const { text: where, parameters } = whereSkus(sql, columns, skus);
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
    const { text, parameters } = insertNew(sql, ITEMS, [row]);
    return (await sql.execute(text, parameters)) === 1;
  }

  figureSteps(syntax: SqlSyntax, changes: ItemChange[]): Step[] {
    return addToFigures(syntax, this.columns(syntax), changes);
  }

  termSteps(syntax: SqlSyntax, changes: ItemChange[]): Step[] {
    return setTerms(syntax, this.columns(syntax), changes, { price: 'price', perBuyer: 'per_buyer' });
  }

  columns(syntax: SqlSyntax): StockColumns {
    return {
      table: syntax.table(ITEMS.name),
      sku: 'sku',
      figures: { stock: 'stock', reserved: 'reserved', sold: 'sold' },
      scope: compose`inventory = ${parameter(syntax.id(this.inventory))}`,
      keyOf: (sku) => syntax.id(sku),
    };
  }
}
