import type { Row } from '../row.js';
import { shops } from '../shop/contenders.js';

export const rows: Row[] = [
  {
    name: 'shop: orders on one hot product',
    target: 2,
    setUp: (stage) => shops(stage, { stock: 1_000_000, soldOut: false }),
  },
  {
    name: 'shop: refusals once sold out',
    target: 2,
    setUp: (stage) => shops(stage, { stock: 100, soldOut: true }),
  },
];
