import type { EntityManager } from 'typeorm';

/** How long one exchange with Redis may take. */
export const TIMEOUT = '500ms';
/** Short, so that a killed holder does not stall a lock for the rest of a run. */
export const LEASE_MS = 1500;
export const LOCK_WAIT_MS = 2000;
export const FLUSH_EVERY_MS = 1000;
export const RESERVATION_MS = 1000;
export const RATE_LIMIT = 20;
export const RATE_WINDOW_MS = 30_000;
export const CACHE_TTL_MS = 60_000;

export const SERIAL_MODES = ['ordered', 'segment', 'snowflake'] as const;
export type CounterName = 'views' | 'events';

export interface Order {
  id: string;
  sku: string;
  quantity: number;
}

/** What the drill's app needs of Redis. The toolkit is one kit, and the plain recipes are the other. */
export interface Kit {
  nextNumber(mode: (typeof SERIAL_MODES)[number]): Promise<string>;
  nextInvoice(tx: EntityManager): Promise<number>;

  /** Runs `work` in a transaction under the lock. */
  underLock<Result>(key: string, work: (tx: EntityManager) => Promise<Result>): Promise<Result>;

  consume(key: string): Promise<{ allowed: boolean; degraded: boolean }>;

  increment(id: string): Promise<unknown>;
  record(id: string, eventId: string): Promise<boolean>;
  flush(): Promise<unknown>;
  totals(counter: CounterName, ids: string[]): Promise<number[]>;

  /** The version of a row, through the cache. */
  read(id: number): Promise<number>;
  /** Runs `write` in a transaction, and invalidates the row: around COMMIT if the kit can and `withTx`, or after. */
  write(id: number, write: (tx: EntityManager) => Promise<number>, withTx: boolean): Promise<number>;

  createSku(sku: string, stock: number): Promise<unknown>;
  /** The units on sale. */
  stockOf(sku: string): Promise<number>;
  /** Each of these is false when the order is refused. */
  deduct(order: Order): Promise<boolean>;
  /** Deducts, and runs `save` in a transaction. */
  checkout(order: Order, save: (tx: EntityManager) => Promise<void>): Promise<boolean>;
  reserve(order: Order): Promise<boolean>;
  confirm(order: Order): Promise<boolean>;
  release(order: Order): Promise<unknown>;

  /** For work in the background, which only an app under load runs. */
  start?(): void;
  close?(): Promise<void>;
}
