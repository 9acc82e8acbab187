import type { Provider } from '@nestjs/common';
import { missingModule, optional } from '../../core/missing-module.js';
import { RedisLocks } from '../../lock/index.js';
import { StorePool } from '../sql/store-pool.js';
import { TransactionRunner } from './transaction-runner.js';

async function createRunner(pool: StorePool, locks?: RedisLocks): Promise<TransactionRunner> {
  return new TransactionRunner(locks ?? (await missingModule('TransactionRunner')), pool.app);
}

export const LOCK_PROVIDERS: Provider[] = [
  { provide: TransactionRunner, useFactory: createRunner, inject: [StorePool, optional(RedisLocks)] },
];
