import { MAX_NAME_BYTES } from '../../core/definitions.js';
import type { SqlSyntax } from '../sql/sql.js';
import type { Table } from '../sql/table.js';

// It is last in each key. Were it first, PostgreSQL would read all of a new inventory's rows to find a few.
const inventory = (syntax: SqlSyntax): string => `inventory ${syntax.idType(MAX_NAME_BYTES)} NOT NULL`;

/** When the app's own table holds stock and price, they are null here. */
export const ITEMS: Table = {
  name: 'stock_items',
  columns: (syntax) => [
    inventory(syntax),
    `sku ${syntax.idType()} NOT NULL`,
    'stock bigint',
    'reserved bigint NOT NULL DEFAULT 0',
    'sold bigint NOT NULL DEFAULT 0',
    // Text, because a decimal column would round or pad it.
    'price varchar(64)',
    'per_buyer bigint',
    'PRIMARY KEY (sku, inventory)',
  ],
};

export const BUYERS: Table = {
  name: 'stock_buyers',
  columns: (syntax) => [
    inventory(syntax),
    `sku ${syntax.idType()} NOT NULL`,
    `buyer ${syntax.idType()} NOT NULL`,
    'units bigint NOT NULL',
    'PRIMARY KEY (buyer, sku, inventory)',
  ],
};

export const ENTRIES: Table = {
  name: 'stock_entries',
  columns: (syntax) => [
    inventory(syntax),
    `id ${syntax.idType()} NOT NULL`,
    'revision integer NOT NULL',
    `body ${syntax.dialect === 'postgres' ? 'text' : 'mediumblob'} NOT NULL`,
    `task ${syntax.idType(16)} NOT NULL`,
    'due_at bigint NOT NULL',
    'PRIMARY KEY (id, inventory)',
  ],
  indexes: [['task', 'inventory', 'due_at']],
};

export const INVENTORY_TABLES: Table[] = [ITEMS, BUYERS, ENTRIES];
