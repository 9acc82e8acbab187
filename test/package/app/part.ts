import type { INestApplication, ModuleMetadata } from '@nestjs/common';

/** What one optional peer, or its absence, adds to the app. */
export interface Part extends ModuleMetadata {
  check?(app: INestApplication): Promise<void>;
}

export const redisUrl = process.env.REDIS_URL!;
export const prefix = process.env.REDIS_PREFIX!;
