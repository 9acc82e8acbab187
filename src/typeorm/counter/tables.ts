import { MAX_NAME_BYTES } from '../../core/definitions.js';
import type { SqlSyntax } from '../sql/sql.js';
import type { Table } from '../sql/table.js';

const counterColumn = (syntax: SqlSyntax): string => `counter ${syntax.idType(MAX_NAME_BYTES)} NOT NULL`;

const totalsColumns = (syntax: SqlSyntax): string[] => [
  counterColumn(syntax),
  `id ${syntax.idType()} NOT NULL`,
  'total bigint NOT NULL',
  'PRIMARY KEY (counter, id)',
];

export const COUNTER_TABLES: Table[] = [
  {
    name: 'counter_totals',
    columns: totalsColumns,
    indexes: [['counter', 'total', 'id']],
  },
  { name: 'counter_held', columns: totalsColumns },
  {
    name: 'counter_marks',
    columns: (syntax) => [
      counterColumn(syntax),
      'shard smallint NOT NULL',
      `mark ${syntax.idType(2000)} NOT NULL`,
      'PRIMARY KEY (counter, shard)',
    ],
  },
  {
    name: 'counter_events',
    columns: (syntax) => [
      counterColumn(syntax),
      `event_id ${syntax.idType()} NOT NULL`,
      'expires_at bigint NOT NULL',
      // MySQL has no RETURNING, so a statement finds the rows that it inserted by a random number.
      ...(syntax.dialect === 'mysql' ? ['claim bigint NOT NULL'] : []),
      'PRIMARY KEY (counter, event_id)',
    ],
    indexes: [['expires_at']],
  },
];
