import type { Provider } from '@nestjs/common';
import { TransactionRunner } from './transaction-runner.js';

export const LOCK_PROVIDERS: Provider[] = [TransactionRunner];
