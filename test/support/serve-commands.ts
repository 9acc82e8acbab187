import { bootApp } from './boot.js';

/** Sends a value to the test's `worker.reports`. */
export const report = (value: unknown) => new Promise((sent) => process.send!({ report: value }, sent));

/**
 * The body of a worker process: boots an app with the test's options and `extra`, then serves the commands
 * that `define(app, options)` returns, and `close`.
 */
export async function serveCommands(define, extra = {}) {
  const options = JSON.parse(process.argv[2]!);
  const app = await bootApp({ ...options, ...extra });
  const commands = { close: () => app.close(), ...(await define(app, options)) };
  process.on('message', async ({ id, command, args }) => {
    try {
      process.send!({ id, result: await commands[command](...args) });
    } catch (error) {
      const { message, code, stack } = error as Error & { code? };
      process.send!({ id, error: { message, code, stack } });
    }
  });
  // A worker must not outlive a test run that was itself killed.
  process.on('disconnect', () => setTimeout(() => process.exit(1), 20_000).unref());
  process.send!({ id: 0 });
}
