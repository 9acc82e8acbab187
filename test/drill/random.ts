import { createHash } from 'node:crypto';

/** Choices that depend only on `seed`. */
export function seeded(...seed: (string | number)[]) {
  let draws = 0;
  const below = (limit: number) =>
    createHash('sha1')
      .update(`${seed.join(' ')} ${draws++}`)
      .digest()
      .readUInt32BE() % limit;
  return {
    below,
    pick: <Item>(items: readonly Item[]) => items[below(items.length)]!,
    /** Every item once in a random order, again and again. */
    *deal<Item>(items: readonly Item[]): Generator<Item, never> {
      for (;;) {
        const deck = [...items];
        while (deck.length > 0) yield deck.splice(below(deck.length), 1)[0]!;
      }
    },
  };
}

export type Random = ReturnType<typeof seeded>;
