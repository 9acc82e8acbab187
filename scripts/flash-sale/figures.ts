import { DataSource } from 'typeorm';
import { databaseType } from '../servers/scratch-database.js';
import { UNITS } from './sale.js';

const stat = (id: string): string =>
  `SELECT SUM(total) FROM redis_toolkit_counter_totals WHERE counter = 'stats' AND id = '${id}'`;

const QUERIES = {
  'Units sold': "SELECT SUM(quantity) FROM orders WHERE status = 'paid'",
  'Units left': 'SELECT stock FROM products',
  Oversold: `SELECT GREATEST(SUM(quantity) - ${UNITS}, 0) FROM orders`,
  'Duplicate order numbers': 'SELECT COUNT(*) - COUNT(DISTINCT number) FROM orders',
  Views: 'SELECT views FROM products',
  'Requests limited': stat('limited-requests'),
  'Product loads from the database': stat('product-loads'),
};

export type Figures = Record<keyof typeof QUERIES, number>;

export async function readFigures(url: string): Promise<Figures> {
  const dataSource = await new DataSource({ type: databaseType(url), url }).initialize();
  try {
    const figures: Record<string, number> = {};
    for (const [label, query] of Object.entries(QUERIES)) {
      const [row] = await dataSource.query<{ figure: unknown }[]>(`SELECT (${query}) AS figure`);
      figures[label] = Number(row!.figure);
    }
    return figures as Figures;
  } finally {
    await dataSource.destroy();
  }
}
