import type { Table } from '../sql/table.js';

export const COUNTER_TABLES: Table[] = [];
