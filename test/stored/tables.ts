// The app's own tables, which hold stock and counts. Like handles.ts, add to it but change nothing.
import { EntitySchema } from 'typeorm';

export const MAX_VIEWS = 2 ** 31 - 1;

export const Product = new EntitySchema<{ sku: string; stock: number; price: string }>({
  name: 'Product',
  tableName: 'product',
  columns: {
    sku: { type: 'varchar', primary: true },
    stock: { type: 'int', update: false },
    price: { type: 'decimal', precision: 10, scale: 2 },
  },
});

export const Article = new EntitySchema<{ slug: string; views: number }>({
  name: 'Article',
  tableName: 'article',
  columns: {
    slug: { type: 'varchar', primary: true },
    views: { type: 'int', update: false },
  },
});

export const TYPEORM = { entities: [Product, Article], synchronize: false };

export const APP_SCHEMA = [
  'CREATE TABLE product (sku varchar(255) PRIMARY KEY, stock int NOT NULL, price decimal(10, 2) NOT NULL)',
  'CREATE TABLE article (slug varchar(255) PRIMARY KEY, views int NOT NULL)',
];
