import type { DataSource, EntityMetadata } from 'typeorm';
import { InvalidArgumentError, InvalidOptionsError } from '../../core/errors.js';
import { quote } from '../../core/quote.js';
import type { StockTable } from '../../inventory/inventory.store.js';
import { requireEntity, requireNoUpdate, tableOf, type Column } from '../sql/app-entity.js';
import { requireDialect } from '../sql/dialect.js';
import type { StockColumns } from './stock-columns.js';

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const INTEGER = /^(0|-?[1-9]\d{0,19})$/;
const POSTGRES_INTEGER_BITS: Partial<Record<string, number>> = { smallint: 16, integer: 32, bigint: 64 };

/** The `table` option, resolved against the entity's metadata. */
export interface AppTable extends StockColumns {
  readonly entity: EntityMetadata;
  /** Expressions for the SKU and the primary key that no driver turns into numbers. */
  readonly skuText: string;
  readonly keyText: string;
  readonly price?: string;
  readonly priceText: string;
  /** Leaves out soft-deleted rows. They still take back the units of earlier orders. */
  readonly onSale: string;
  /** Whether some entity has a foreign key to the table. */
  readonly isReferenced: boolean;
  /** Whether the SKU's column can hold this text. PostgreSQL fails a whole query over one that it cannot. */
  canHold(sku: string): boolean;
  /** Throws if the price's column cannot keep this price exactly. */
  checkPrice(price: string | null): void;
}

function isUnique(metadata: EntityMetadata, column: Column): boolean {
  const indices = metadata.indices.filter((index) => index.isUnique && !index.where);
  const keys = [metadata.primaryColumns, ...[...metadata.uniques, ...indices].map(({ columns }) => columns)];
  return keys.some((columns) => columns.length === 1 && columns[0] === column);
}

function skuTest(type: string, postgres: boolean): ((sku: string) => boolean) | undefined {
  if (/char|text/.test(type)) return () => true;
  if (type === 'uuid') return (sku) => UUID.test(sku);
  if (!/int(eger)?$/.test(type)) return undefined;
  const bits = postgres ? POSTGRES_INTEGER_BITS[type] : undefined;
  return (sku) => INTEGER.test(sku) && (!bits || BigInt.asIntN(bits, BigInt(sku)) === BigInt(sku));
}

export function resolveTable(dataSource: DataSource, inventory: string, table: StockTable): AppTable {
  const option = `inventory ${quote(inventory)}: table`;
  const invalid = (problem: string): Error => new InvalidOptionsError(`${option}.${problem}`);
  const { driver } = dataSource;
  const postgres = requireDialect(dataSource) === 'postgres';
  const metadata = requireEntity(dataSource, table.entity, `${option}.entity`);

  const columnOf = (name: 'sku' | 'stock' | 'price'): Column => {
    const column = metadata.findColumnWithPropertyPath(table[name]!);
    if (column) return column;
    const known = metadata.columns.map(({ propertyPath }) => propertyPath).join(', ');
    throw invalid(`${name} must be one of ${known}; got ${quote(table[name])}`);
  };
  const nameOf = (column: Column): string => driver.escape(column.databaseName);
  const textOf = (column: Column): string => `CAST(${nameOf(column)} AS ${postgres ? 'text' : 'CHAR'})`;
  const [sku, stock] = [columnOf('sku'), columnOf('stock')];
  const price = table.price === undefined ? undefined : columnOf('price');

  const canHold = skuTest(driver.normalizeType(sku), postgres);
  if (!canHold || !isUnique(metadata, sku))
    throw invalid('sku must be a unique text, integer or UUID column');
  if (!/int(eger)?$/.test(driver.normalizeType(stock))) throw invalid('stock must be an integer column');
  requireNoUpdate(stock, `${option}.stock`, "the inventory's adjust");
  const deleted = metadata.deleteDateColumn;

  return {
    entity: metadata,
    table: tableOf(dataSource, metadata),
    sku: nameOf(sku),
    skuText: textOf(sku),
    keyText: textOf(metadata.primaryColumns[0] ?? sku),
    figures: { stock: nameOf(stock) },
    price: price && nameOf(price),
    priceText: price ? textOf(price) : 'NULL',
    scope: 'TRUE',
    onSale: deleted ? `${nameOf(deleted)} IS NULL` : 'TRUE',
    keyOf: (text) => text,
    isReferenced: dataSource.entityMetadatas.some(({ foreignKeys }) =>
      foreignKeys.some((key) => key.referencedEntityMetadata === metadata),
    ),
    canHold,
    checkPrice(value) {
      if (value === null) return;
      if (!price)
        throw new InvalidArgumentError('price cannot be set, because the option table names no price');
      const isWhole = /int(eger)?$/.test(driver.normalizeType(price)) || price.precision != null;
      const scale = price.scale ?? (isWhole ? 0 : Infinity);
      if ((value.split('.')[1] ?? '').replace(/0+$/, '').length > scale) {
        throw new InvalidArgumentError(
          `price must have at most the ${scale} decimals of its column; got '${value}'`,
        );
      }
    },
  };
}
