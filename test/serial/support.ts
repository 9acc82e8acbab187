import { DataSource, EntitySchema } from 'typeorm';
import { RedisSerials, SERIAL_STORE, type SerialStore } from 'nestjs-redis-toolkit';
import { createApp } from '../support/app.js';
import { gate, times } from '../support/wait.js';

/** An app, with what most tests of serials need from it. */
export async function serialApp(options = {}) {
  const app = await createApp(options);
  return {
    app,
    serials: app.get(RedisSerials),
    get store(): SerialStore {
      return app.get(SERIAL_STORE);
    },
    get dataSource() {
      return app.get(DataSource);
    },
  };
}

/** Takes numbers one after another. */
export async function inTurn(serial, count: number, options?) {
  const numbers: string[] = [];
  while (numbers.length < count) numbers.push(await serial.next(options));
  return numbers;
}

/** Takes numbers all at once. */
export const atOnce = (serial, count: number, options?): Promise<string[]> =>
  Promise.all(times(count, () => serial.next(options)));

export const sorted = (numbers: string[]) => numbers.map(Number).sort((a, b) => a - b);

export const oneTo = (last: number) => times(last, (index) => index + 1);

export const duplicatesIn = (numbers: unknown[]) => numbers.length - new Set(numbers).size;

/** One of the app's own tables, with a column of numbers. */
export const Order = new EntitySchema<{ id: number; number: string | null; code: string | null }>({
  name: 'Order',
  tableName: 'order',
  columns: {
    id: { type: 'int', primary: true, generated: true },
    number: { type: 'varchar', name: 'orderNo', nullable: true },
    code: { type: 'bigint', nullable: true },
  },
});

/** The store's updates from now on wait until the returned function is called. */
export function holdUpdates(store: SerialStore) {
  const held = gate();
  const update = store.update.bind(store);
  store.update = (...args) => held.opened.then(() => update(...args));
  return held.open;
}
