import type { ParsedSnowflake } from '../serial.js';

export const WORKERS = 2 ** 10;
export const IDS_PER_MS = 2 ** 12;
export const LIFETIME_MS = 2 ** 41;

/** The id with sequence 0, for a time in milliseconds since the epoch. */
export function firstId(elapsedMs: number, worker: number): bigint {
  return (BigInt(elapsedMs) << 22n) | BigInt(worker * IDS_PER_MS);
}

export function parseSnowflake(text: string, epoch: number): ParsedSnowflake | null {
  if (!/^(0|[1-9]\d{0,18})$/.test(text)) return null;
  const id = BigInt(text);
  const [elapsedMs, rest] = [Number(id >> 22n), Number(BigInt.asUintN(22, id))];
  if (elapsedMs >= LIFETIME_MS) return null;
  return {
    time: new Date(epoch + elapsedMs),
    worker: Math.floor(rest / IDS_PER_MS),
    sequence: rest % IDS_PER_MS,
  };
}
