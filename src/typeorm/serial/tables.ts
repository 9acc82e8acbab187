import { MAX_NAME_BYTES } from '../../core/definitions.js';
import type { SqlSyntax } from '../sql/sql.js';
import type { Table } from '../sql/table.js';

const keyColumns = (sql: SqlSyntax): string[] => [
  `name ${sql.idType(MAX_NAME_BYTES)} NOT NULL`,
  `id ${sql.idType(1024)} NOT NULL`,
];

export const SERIAL_TABLES: Table[] = [
  {
    name: 'serials',
    columns: (sql) => [
      ...keyColumns(sql),
      'last_taken bigint NOT NULL DEFAULT 0',
      `owner ${sql.idType(128)} NOT NULL DEFAULT ''`,
      'first_owned bigint NOT NULL DEFAULT 0',
      `lock_token ${sql.idType(36)} NOT NULL DEFAULT ''`,
      'PRIMARY KEY (name, id)',
    ],
  },
  {
    name: 'serial_shapes',
    columns: (sql) => [...keyColumns(sql), `layout ${sql.idType(128)} NOT NULL`, 'PRIMARY KEY (name, id)'],
  },
];
