import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { inParallel } from '../../scripts/flash-sale/sale.js';
import { ShopClient } from '../../scripts/flash-sale/shop-client.js';

/** Enough that none meets the limit of 20 orders a minute. Their ids start at 1. */
export const CUSTOMERS = 5000;

const GRACE_SECONDS = 20;

export interface Rush {
  readonly millis: number;
  readonly p50: number;
  readonly p99: number;
  /** How often each answer came, such as `{ '201': 9, '409 INSUFFICIENT_STOCK': 2 }`. */
  readonly answers: Record<string, number>;
}

/** The customers of one shop, played by wrk. */
export class Customers {
  private sent = 0;

  constructor(private readonly url: string) {}

  /** People have looked around before they order, so the shop has them in its cache. */
  async signIn(): Promise<void> {
    const client = new ShopClient([this.url]);
    await inParallel(CUSTOMERS, (at) => client.call('GET', '/users/me', { user: at + 1, expect: [200] }));
    client.close();
  }

  /** Orders for `millis`, and then waits for the answer to every request. */
  async order(sku: string, connections: number, millis: number): Promise<Rush> {
    const seconds = Math.ceil(millis / 1000) + GRACE_SECONDS;
    const { stdout } = await promisify(execFile)('wrk', [
      ...['-t1', `-c${connections}`, `-d${seconds}s`, `--timeout=${seconds}s`],
      ...['-s', join(__dirname, 'customers.lua'), `${this.url}/orders`],
      ...['--', ...[millis, CUSTOMERS, this.sent, sku].map(String)],
    ]);
    const rush = JSON.parse(/^\{.*/m.exec(stdout)?.[0] ?? '{}') as Rush;
    if (!rush.millis) throw new Error(`Requests to ${this.url} got no answer:\n${stdout}`);
    for (const count of Object.values(rush.answers)) this.sent += count;
    return rush;
  }
}
