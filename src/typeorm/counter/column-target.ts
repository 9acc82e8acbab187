import type { DataSource, EntityMetadata } from 'typeorm';
import { InvalidOptionsError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import type { CounterColumn } from '../../counter/counter-store.js';
import { requireEntity, requireNoUpdate, tableOf } from '../sql/app-entity.js';
import { isIntegerType, keyTypeOf, type KeyType } from './key-types.js';

/** The app's table and its columns, ready for a statement. */
export interface ColumnTarget {
  readonly entity: EntityMetadata;
  readonly table: string;
  readonly key: string;
  readonly keyType: KeyType;
  readonly total: string;
  readonly unsigned: boolean;
  readonly deletedAt: string | undefined;
  /** The columns that MySQL sets to the present time whenever a row changes. */
  readonly updatedAt: string[];
}

/** Checks the `column` option against the entity's metadata. */
export function findColumn(dataSource: DataSource, option: CounterColumn, subject: string): ColumnTarget {
  const { driver } = dataSource;
  const metadata = requireEntity(dataSource, option.entity, `${subject}: column.entity`);

  const total = metadata.findColumnWithPropertyPathStrict(option.property);
  if (!total || total.isPrimary || !isIntegerType(driver.normalizeType(total))) {
    throw new InvalidOptionsError(
      `${subject}: column.property ${quote(option.property)} must be an integer column of ${metadata.name}, and not its key`,
    );
  }

  const [key, ...moreKeys] = metadata.primaryColumns;
  // MySQL keeps UUIDs in a varchar.
  const keyType = keyTypeOf(key!.generationStrategy === 'uuid' ? 'uuid' : driver.normalizeType(key!));
  if (!keyType || moreKeys.length > 0) {
    throw new InvalidOptionsError(
      `${subject}: the primary key of ${metadata.name} must be one integer, UUID or text column`,
    );
  }
  requireNoUpdate(total, `${subject}: column.property`, "the counter's increment");

  return {
    entity: metadata,
    table: tableOf(dataSource, metadata),
    key: driver.escape(key!.databaseName),
    keyType,
    total: driver.escape(total.databaseName),
    unsigned: total.unsigned,
    deletedAt: metadata.deleteDateColumn && driver.escape(metadata.deleteDateColumn.databaseName),
    updatedAt: metadata.columns
      .filter((column) => column.isUpdateDate || column.onUpdate)
      .map((column) => driver.escape(column.databaseName)),
  };
}
