import { EntitySchema } from 'typeorm';

/** A schema, because worker processes do not compile legacy decorators. */
export const Score = new EntitySchema<{ id: number; score: number }>({
  name: 'member',
  columns: { id: { type: 'int', primary: true, generated: true }, score: { type: 'int', default: 0 } },
});
