import { quote } from '../core/quote.js';
import { SerialConflictError } from './serial.errors.js';
import type { SerialKey, SerialStore } from './serial.store.js';

/**
 * Keeps a changed definition from repeating an earlier one's numbers.
 *
 * A number's shape is its text with every digit made 0. Equal numbers have equal shapes, and if their
 * sequences also lie in the same place, they come from the same row. So each shape is bound for good to the
 * first layout that used it: `{yyyyMM}{seq:6}` cannot be followed by `{yyyyMMdd}{seq:4}`.
 */
export async function claimShape(
  store: SerialStore,
  { id: example, ...key }: SerialKey,
  layout: string,
): Promise<void> {
  const shape = example.replace(/\d/g, '0');
  const earlier = await store.claim({ ...key, id: shape }, layout);
  if (earlier === layout) return;
  throw new SerialConflictError(
    `serial ${quote(key.name)}: numbers shaped like ${quote(shape)} have been in use with ${earlier}, and ` +
      `with ${layout} they could repeat. Go back to the earlier definition, or make the new numbers differ ` +
      'in length or in a letter or separator.',
  );
}
