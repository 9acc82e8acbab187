import { randomBytes } from 'node:crypto';
import { NestFactory } from '@nestjs/core';
import { appModule, bootApp, type AppOptions } from './boot.js';
import { onCleanup } from './cleanup.js';

export const newPrefix = () => `test-${randomBytes(5).toString('hex')}`;

/** Closes the app when the test ends, unless the test has. */
function closeOnce<App extends { close(): Promise<void> }>(app: App): App {
  const close = app.close.bind(app);
  let closing: Promise<void> | undefined;
  app.close = () => (closing ??= close());
  onCleanup(() => closing ?? close());
  return app;
}

/** An app with no server. It has a prefix of its own unless given one. */
export async function createApp(options: Partial<AppOptions> = {}) {
  return closeOnce(await bootApp({ prefix: newPrefix(), ...options }));
}

/** An app that listens on loopback, on Express unless given an adapter. `configure` runs before it listens. */
export async function createHttpApp(options: Partial<AppOptions> & { adapter?; configure? } = {}) {
  const root = appModule({ prefix: newPrefix(), ...options });
  const settings = { logger: false as const, abortOnError: false, forceCloseConnections: true };
  const app = await (options.adapter
    ? NestFactory.create(root, options.adapter, settings)
    : NestFactory.create(root, settings));
  closeOnce(app);
  await options.configure?.(app);
  await app.listen(0, '127.0.0.1');
  return { app, url: await app.getUrl() };
}
