import type { Table } from '../sql/table.js';

export const INVENTORY_TABLES: Table[] = [];
