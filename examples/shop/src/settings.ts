import type { Duration } from 'nestjs-redis-toolkit';

export interface Settings {
  redisUrl: string;
  redisPrefix: string;
  database: { type: 'postgres' | 'mariadb'; url: string };
  /** How long an unpaid order holds its stock. */
  paymentWindow: Duration;
}

export function readSettings(): Settings {
  const { REDIS_URL, DATABASE_URL, REDIS_PREFIX = 'shop', PAYMENT_WINDOW = '15m' } = process.env;
  if (!REDIS_URL || !DATABASE_URL) throw new Error('Set REDIS_URL and DATABASE_URL');
  return {
    redisUrl: REDIS_URL,
    redisPrefix: REDIS_PREFIX,
    database: { type: DATABASE_URL.startsWith('postgres') ? 'postgres' : 'mariadb', url: DATABASE_URL },
    paymentWindow: PAYMENT_WINDOW as Duration,
  };
}
