import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { AppOptions } from './boot.js';

/** Starts a real process from a file that calls `serveCommands`. */
export function forkWorker(file: string, options: AppOptions & Record<string, unknown>) {
  const child = fork(file, [JSON.stringify(options)], {
    execArgv: ['--require', 'tsx/cjs'],
    serialization: 'advanced',
  });
  const exited = once(child, 'exit').then(([code]) => code as number | null);
  const pending = new Map<number, { resolve; reject }>();
  const reports: unknown[] = [];
  const reply = (id: number) => new Promise((resolve, reject) => pending.set(id, { resolve, reject }));
  let calls = 0;

  child.on('message', (message: { id: number; result; error; report? }) => {
    if ('report' in message) return void reports.push(message.report);
    const { resolve, reject } = pending.get(message.id)!;
    pending.delete(message.id);
    if (message.error) reject(Object.assign(new Error(), message.error));
    else resolve(message.result);
  });
  child.on('error', () => undefined);
  const died = () => Object.assign(new Error('The worker exited'), { code: 'WORKER_EXITED' });
  void exited.then(() => pending.forEach(({ reject }) => reject(died())));

  const kill = async () => {
    child.kill('SIGKILL');
    await exited;
  };

  return {
    /** Resolves when the worker takes commands. */
    ready: reply(0),
    /** What the worker passed to `report`, which outlives a kill. */
    reports,
    /** Resolves to the exit code. */
    exited,
    kill,
    signal: (signal: NodeJS.Signals) => child.kill(signal),
    /** Closes the channel to the test, so that only the worker's own handles keep it alive. */
    disconnect: () => child.disconnect(),
    // eslint-disable-next-line @typescript-eslint/no-explicit-any
    call(command: string, ...args: unknown[]): Promise<any> {
      if (!child.connected) return Promise.reject(died());
      child.send({ id: ++calls, command, args });
      return reply(calls);
    },
  };
}
