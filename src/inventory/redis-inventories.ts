import { Inject, Injectable, Optional, type OnApplicationBootstrap } from '@nestjs/common';
import { Definitions, handleToken, requireStore } from '../core/definitions.js';
import { toMillis } from '../core/duration.js';
import { Lifecycle } from '../core/lifecycle.js';
import { Transactions } from '../core/transaction.js';
import { RedisLayer } from '../redis/redis-layer.js';
import { DurableLedger } from './durable/durable-ledger.js';
import type { Inventory } from './inventory.js';
import { checkInventoryOptions, type InventoryOptions } from './inventory.options.js';
import { INVENTORY_STORE, type InventoryStore } from './inventory.store.js';
import { InventoryKeys } from './keys.js';
import type { Schedule } from './ledger.js';
import { RedisLedger } from './redis-ledger.js';
import { StockKeeper } from './stock-keeper.js';
import { Sweeper } from './sweeper.js';

/** The injection token of the inventory that `forFeature` declared as `name`. */
export function getInventoryToken(name: string): symbol {
  return handleToken('Inventory', name);
}

/** Injects the inventory that `forFeature` declared as `name`. */
export function InjectInventory(name: string): PropertyDecorator & ParameterDecorator {
  return Inject(getInventoryToken(name));
}

/** Defines inventories. */
@Injectable()
export class RedisInventories implements OnApplicationBootstrap {
  private readonly inventories = new Definitions<Inventory>('inventory');
  // `onExpired` may use providers that are not ready until the app has started.
  private unstarted?: Sweeper[] = [];

  constructor(
    @Inject(RedisLayer) private readonly redis: RedisLayer,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(Transactions) private readonly transactions: Transactions,
    @Optional() @Inject(INVENTORY_STORE) private readonly store?: InventoryStore,
  ) {}

  /** Each name can be defined once. */
  define(name: string, options: InventoryOptions = {}): Inventory {
    return this.inventories.add(name, (subject) => {
      const { redis, transactions, lifecycle } = this;
      const { durability, store, table, onExpired, ...times } = checkInventoryOptions(options, subject);
      const keep: Schedule = { task: 'prune', inMs: toMillis(times.keepIds) };
      const settings = {
        name,
        keep,
        onExpired,
        refreshMs: toMillis(times.refresh),
        holdMs: toMillis(times.hold),
      };
      const keys = new InventoryKeys(redis, name, durability);
      const rows = durability === 'store' && requireStore(store ?? this.store, subject).open(name, table);
      const ledger = rows
        ? new DurableLedger({ ...settings, redis, keys, rows, transactions, lifecycle })
        : new RedisLedger(redis, keys, settings.holdMs);

      const sweeper = new Sweeper(ledger, settings);
      if (this.unstarted) this.unstarted.push(sweeper);
      else sweeper.start(lifecycle);
      return new StockKeeper(ledger, keep);
    });
  }

  onApplicationBootstrap(): void {
    for (const sweeper of this.unstarted ?? []) sweeper.start(this.lifecycle);
    this.unstarted = undefined;
  }
}
