import { randomUUID } from 'node:crypto';
import type { ShopClient } from './shop-client.js';

export const UNITS = 500;
export const BUYERS = 5000;
export const SKU = 'kettle';

const AT_ONCE = 64;
const PRICE = '199.00';
const IMPATIENT_CLICKS = 40;

/** Every seventh buyer cannot afford the product, so their transaction takes a unit and then rolls back. */
const creditOf = (buyer: number): string => (buyer % 7 === 3 ? '50.00' : '1000.00');

/** A few late buyers keep clicking, and meet the rate limit. */
const isImpatient = (buyer: number): boolean => buyer % 500 === 499;

export async function inParallel(count: number, work: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const worker = async (): Promise<void> => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
}

/** The buyers, as the shop sees them: over HTTP. The counts here are only for showing progress. */
export class Sale {
  served = 0;
  paid = 0;
  rolledBack = 0;

  private readonly users: number[] = [];

  constructor(private readonly shop: ShopClient) {}

  async prepare(): Promise<void> {
    const product = { sku: SKU, name: 'Electric kettle', price: PRICE, stock: UNITS };
    await this.shop.call('POST', '/products', { body: product, expect: [201] });
    await inParallel(BUYERS, async (buyer) => {
      const body = { name: `Buyer ${buyer}`, creditLimit: creditOf(buyer) };
      this.users[buyer] = (
        await this.shop.call<{ id: number }>('POST', '/users', { body, expect: [201] })
      ).body.id;
    });
  }

  /** `onPaid` gets the number of units paid for so far. */
  run(onPaid: (units: number) => void): Promise<void> {
    return inParallel(BUYERS, async (buyer) => {
      if (await this.buy(buyer)) onPaid(++this.paid);
      this.served++;
    });
  }

  private async buy(buyer: number): Promise<boolean> {
    const user = this.users[buyer];
    await this.shop.call('GET', `/products/${SKU}`, { expect: [200] });
    const body = { requestId: randomUUID(), sku: SKU, quantity: 1 };
    for (let click = 0; click < (isImpatient(buyer) ? IMPATIENT_CLICKS : 1); click++) {
      const order = await this.shop.call<{ number: string }>('POST', '/orders', {
        user,
        body,
        expect: [201, 402, 409, 429],
      });
      if (order.status === 402) this.rolledBack++;
      if (order.status !== 201) continue;
      await this.shop.call('POST', `/orders/${order.body.number}/payment`, { user, expect: [200] });
      return true;
    }
    return false;
  }
}
