import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { checkFeatures } from './features.js';
import type { Part } from './part.js';
import { Shop, ShopController } from './shop.js';

/** Starts an app of these parts, checks it and closes it. The process must then exit by itself. */
export async function run(parts: Part[]) {
  @Module({
    imports: parts.flatMap(({ imports = [] }) => imports),
    providers: [Shop, ...parts.flatMap(({ providers = [] }) => providers)],
    controllers: [ShopController, ...parts.flatMap(({ controllers = [] }) => controllers)],
  })
  class AppModule {}

  const app = await NestFactory.create(AppModule, {
    logger: false,
    abortOnError: false,
    forceCloseConnections: true,
  });
  try {
    await app.listen(0, '127.0.0.1');
    await checkFeatures(app);
    for (const part of parts) await part.check?.(app);
  } finally {
    await app.close();
  }
}
