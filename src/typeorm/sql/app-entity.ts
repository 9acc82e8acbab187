// What the stores that write to a table of the app's have in common.
import type { DataSource, EntityMetadata, EntityTarget } from 'typeorm';
import { InvalidOptionsError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';

export type Column = EntityMetadata['columns'][number];

/** `option` opens the error. */
export function requireEntity(
  dataSource: DataSource,
  entity: object | string,
  option: string,
): EntityMetadata {
  const target = entity as EntityTarget<object>;
  if (dataSource.hasMetadata(target)) return dataSource.getMetadata(target);
  throw new InvalidOptionsError(`${option} ${quote(entity)} is not an entity of the DataSource`);
}

/** `save` writes every property that differs from the row, so an entity that was loaded earlier would undo ours. */
export function requireNoUpdate(column: Column, option: string, instead: string): void {
  if (!column.isUpdate) return;
  const type = typeof column.type === 'string' ? `type: '${column.type}', ` : '';
  throw new InvalidOptionsError(
    `${option} needs update: false on ${column.entityMetadata.name}.${column.propertyPath}, as in ` +
      `@Column({ ${type}update: false }). Otherwise saving an entity that was loaded earlier writes ` +
      `its old value back. Change the value with ${instead}.`,
  );
}

/** The entity's table, ready for a statement. Writes to it go through `TypeOrmEntityWatcher.announce`. */
export function tableOf({ driver }: DataSource, { tablePath }: EntityMetadata): string {
  return tablePath
    .split('.')
    .map((part) => driver.escape(part))
    .join('.');
}
