import { IsIn, IsOptional, IsString } from 'class-validator';
import type { Durability } from '../core/definitions.js';
import type { Duration } from '../core/duration.js';
import { InvalidOptionsError } from '../core/errors.js';
import { checkOptions, Is, IsDuration, IsFunction } from '../core/options.js';
import type { InventoryStore, StockTable } from './inventory.store.js';

/** Options of an inventory. Every process must define it alike. */
export interface InventoryOptions {
  /** Keeps stock and price in a table of your own. */
  table?: StockTable;
  /** Called at least once for each reservation that expires, and again until it succeeds. */
  onExpired?: (id: string) => unknown;
  /** How long an id is remembered after its last change, and so how long a sale can be refunded. Default `'30d'`. */
  keepIds?: Duration;
  /** How old Redis's copy of a row may be, and how often expired reservations are looked for. Default `'1s'`. */
  refresh?: Duration;
  /** How long units are kept for an attempt that has neither committed nor rolled back. Default `'10s'`. */
  hold?: Duration;
  /** `'redis'` needs no store, and accepts that a Redis rollback rolls the stock back. Default `'store'`. */
  durability?: Durability;
  /** Default: the store of `RedisToolkitTypeOrmModule`. */
  store?: InventoryStore;
}

class StockTableSchema {
  @Is("an entity's class, schema or name", (value) => typeof value === 'string' || Object(value) === value)
  entity!: object | string;

  @IsString()
  sku!: string;

  @IsString()
  stock!: string;

  @IsOptional()
  @IsString()
  price?: string;
}

class InventorySchema {
  @IsOptional()
  table?: StockTable;

  @IsOptional()
  @IsFunction()
  onExpired?: (id: string) => unknown;

  @IsDuration({ min: '100ms' })
  keepIds: Duration = '30d';

  @IsDuration({ min: '20ms', max: '1h' })
  refresh: Duration = '1s';

  @IsDuration({ min: '100ms', max: '10m' })
  hold: Duration = '10s';

  @IsIn(['store', 'redis'])
  durability: Durability = 'store';

  @IsOptional()
  @Is('an InventoryStore', (value) => typeof (value as Partial<InventoryStore>).open === 'function')
  store?: InventoryStore;
}

export function checkInventoryOptions(options: InventoryOptions, subject: string): InventorySchema {
  const checked = checkOptions(InventorySchema, options, subject);
  if (checked.durability === 'redis' && (checked.table ?? checked.store)) {
    throw new InvalidOptionsError(
      `${subject}: durability 'redis' uses no table or store; remove one or the other`,
    );
  }
  checked.table &&= checkOptions(StockTableSchema, checked.table, `${subject}, table`);
  return checked;
}
