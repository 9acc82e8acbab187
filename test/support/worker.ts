import { onCleanup } from './cleanup.js';
import { forkWorker } from './fork-worker.js';

/** Starts a real process from a file that calls `serveCommands`. It is killed when the test ends. */
export async function startWorker(...args: Parameters<typeof forkWorker>) {
  const worker = forkWorker(...args);
  onCleanup(worker.kill);
  await worker.ready;
  return worker;
}
