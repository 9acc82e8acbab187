import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import { isInUse } from '../core/definitions.js';
import { UsageError } from '../core/errors.js';
import { backgroundFailed } from '../core/events.js';
import { COUNTER_STORE } from '../counter/index.js';
import { INVENTORY_STORE } from '../inventory/index.js';
import { SERIAL_STORE } from '../serial/index.js';
import { TABLES } from './migration.js';
import { StorePool } from './sql/store-pool.js';

/** Reports a forgotten migration at start-up. It does not stop the app, which may run its migrations later. */
@Injectable()
export class TableCheck implements OnApplicationBootstrap {
  constructor(
    @Inject(StorePool) private readonly pool: StorePool,
    @Inject(ModuleRef) private readonly module: ModuleRef,
  ) {}

  async onApplicationBootstrap(): Promise<void> {
    const stores = [SERIAL_STORE, COUNTER_STORE, INVENTORY_STORE].map((token) =>
      this.module.get<unknown, object>(token),
    );
    if (!stores.some(isInUse)) return;
    try {
      await this.pool.session(async (sql) => {
        for (const { name } of TABLES) await sql.rows(`SELECT 1 FROM ${sql.table(name)} LIMIT 0`);
      });
    } catch (error) {
      // A database that is down is reported by the calls that need it.
      if (error instanceof UsageError) backgroundFailed({ task: 'The check of the SQL tables', error });
    }
  }
}
