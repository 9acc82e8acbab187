import { execFileSync, spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { IS_ROOT, type Installed } from './programs.js';

const NOBODY = 65534;
const START_LIMIT_MS = 90_000;

/** A server to use: one that we started, or one that we were pointed to and must leave as it is. */
export interface Server {
  readonly url: string;
  stop(): Promise<void>;
}

export async function freePort(): Promise<number> {
  const listener = createServer().listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), 'close');
  return port;
}

const alive = new Set<ServerProcess>();
process.on('exit', () => alive.forEach((server) => server.abandon()));
let onInterrupt: (() => void) | undefined;
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.on(signal, () => (onInterrupt ? onInterrupt() : process.exit(130)));
}

/** Resolves on Ctrl-C or SIGTERM. Those then leave this process, and servers that start later, to stop in order. */
export function untilInterrupted(): Promise<void> {
  return new Promise((resolve) => (onInterrupt = resolve));
}

/** A private server with a folder of its own. It never outlives this process. */
export class ServerProcess {
  readonly folder = mkdtempSync(join(tmpdir(), 'redis-toolkit-'));

  private readonly options: SpawnOptions;
  private child?: ChildProcess;

  constructor(
    private readonly program: Installed,
    private readonly stopSignal: NodeJS.Signals = 'SIGKILL',
  ) {
    const env = { ...process.env, ...program.env, HOME: this.folder };
    this.options = { cwd: this.folder, env, ...(IS_ROOT && { uid: NOBODY, gid: NOBODY }) };
    if (IS_ROOT) chownSync(this.folder, NOBODY, NOBODY);
    alive.add(this);
  }

  /** Runs a set-up tool as the server's user. */
  prepare(tool: string, args: string[]): void {
    execFileSync(tool, args, { ...this.options, stdio: 'pipe' });
  }

  /** Resolves when the server's log says that it is ready. */
  async start(args: string[], ready: RegExp): Promise<void> {
    const child = (this.child = spawn(this.program.path, args, {
      ...this.options,
      detached: onInterrupt !== undefined,
      stdio: ['ignore', 'pipe', 'pipe'],
    }));
    let log = '';
    const read = (chunk: Buffer): void => {
      log = (log + chunk.toString()).slice(-20_000);
    };
    child.stdout.on('data', read);
    child.stderr.on('data', read);
    const limit = Date.now() + START_LIMIT_MS;
    while (!ready.test(log)) {
      if (!this.running || Date.now() > limit) throw new Error(`${this.program.path} did not start:\n${log}`);
      await sleep(5);
    }
  }

  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  /** Ends the process and keeps its files. */
  async kill(): Promise<void> {
    if (!this.running) return;
    this.signal(this.stopSignal);
    await once(this.child!, 'exit');
  }

  async stop(): Promise<void> {
    await this.kill();
    this.abandon();
  }

  /** All that can be done while this process exits. */
  abandon(): void {
    this.signal(this.stopSignal);
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
    alive.delete(this);
  }

  private get running(): boolean {
    return this.child?.exitCode === null && this.child.signalCode === null;
  }
}
