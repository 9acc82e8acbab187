import type { Table } from '../sql/table.js';

export const SERIAL_TABLES: Table[] = [];
