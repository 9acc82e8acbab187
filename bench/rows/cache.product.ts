export interface Product {
  id: number;
  [field: string]: unknown;
}

/** About 200 bytes of JSON. */
export const product = (id: number): Product => ({
  id,
  sku: `SKU-${id}`,
  name: 'Steel travel mug, 450 ml',
  description: 'Keeps drinks hot for six hours or more.',
  price: '24.90',
  stock: 120,
  active: true,
  updatedAt: '2026-03-01T09:30:00.000Z',
});

/** The number that a key starts with, whatever a setting has added to it. */
export const numberOf = (key: string | number): number => (typeof key === 'number' ? key : parseInt(key));
