import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { setTimeout as sleep } from 'node:timers/promises';
import { onCleanup } from './cleanup.js';

/** Polls until `check` neither throws nor returns false, and resolves to what it returned. */
export async function eventually<Value>(
  check: () => Value | Promise<Value>,
  limitMs = 20_000,
): Promise<Value> {
  const limit = Date.now() + limitMs;
  for (;;) {
    try {
      const value = await check();
      if (value === false) throw new Error(`Never became true: ${check}`);
      return value;
    } catch (error) {
      if (Date.now() > limit) throw error;
      await sleep(10);
    }
  }
}

/** A promise that the test opens, to hold work at a chosen point. */
export function gate<Value = void>() {
  let open!: (value: Value) => void;
  const opened = new Promise<Value>((resolve) => (open = resolve));
  return { open, opened };
}

/** Collects the payloads of `nestjs-redis-toolkit:<name>` for the rest of the test. */
export function recordEvents<Payload = Record<string, unknown>>(name: string) {
  const payloads: Payload[] = [];
  const record = (payload) => void payloads.push(payload);
  subscribe(`nestjs-redis-toolkit:${name}`, record);
  onCleanup(() => unsubscribe(`nestjs-redis-toolkit:${name}`, record));
  return payloads;
}

export const times = <Value>(count: number, make: (index: number) => Value) =>
  Array.from({ length: count }, (_, index) => make(index));
