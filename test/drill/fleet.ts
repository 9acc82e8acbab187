import { setTimeout as sleep } from 'node:timers/promises';
import type { Address } from '../../scripts/servers/topology.js';
import type { AppOptions } from '../support/boot.js';
import { forkWorker } from '../support/fork-worker.js';
import { now } from './history.js';

const RECOVERY_LIMIT_MS = 20_000;
const EXIT_LIMIT_MS = 15_000;

type Member = ReturnType<typeof forkWorker> & { id: number; address: Address };

/** The app's processes. */
export class Fleet {
  readonly members: Member[] = [];
  /** The ids of those that the drill killed. */
  readonly killed = new Set<number>();
  origin = 0;

  private started = 0;
  private callers: string[] = [];

  constructor(private readonly options: AppOptions & Record<string, unknown>) {
    // A stopped process would not notice that the drill has gone.
    process.on('exit', this.abandon);
  }

  /** Starts one process for each address. */
  async start(addresses: Address[]) {
    await Promise.all(addresses.map((address) => this.add(address)));
    this.origin = now();
    for (const member of this.members) this.callers = await member.call('start', this.origin);
  }

  /** Kills a process with SIGKILL, and starts another. */
  async replace(member: Member) {
    this.killed.add(member.id);
    this.members.splice(this.members.indexOf(member), 1);
    await member.kill();
    await (await this.add(member.address)).call('start', this.origin);
  }

  /** Waits until every process has been served by every feature, and names what has not. */
  stalled() {
    return this.complaints(async (member) => {
      const names = await member.call('stalled', this.callers, RECOVERY_LIMIT_MS);
      return names.length > 0 && `still fails at ${names.join(', ')}`;
    });
  }

  /** Sends SIGTERM to all, and names those that do not exit cleanly by themselves. */
  terminate() {
    return this.complaints(async ({ signal, exited }) => {
      signal('SIGTERM');
      const code = await Promise.race([exited, sleep(EXIT_LIMIT_MS, 'running', { ref: false })]);
      return code !== 0 && (code === 'running' ? 'did not exit after SIGTERM' : `exited with ${code}`);
    });
  }

  async stop() {
    await Promise.all(this.members.map((member) => member.kill()));
    process.off('exit', this.abandon);
  }

  private readonly abandon = () => this.members.forEach((member) => member.signal('SIGKILL'));

  private async add(address: Address) {
    const id = ++this.started;
    const member = {
      id,
      address,
      ...forkWorker(require.resolve('./app.worker.ts'), { ...this.options, id, address }),
    };
    this.members.push(member);
    await member.ready;
    return member;
  }

  private async complaints(ask: (member: Member) => Promise<string | false>) {
    const answers = await Promise.all(this.members.map(ask));
    return answers.flatMap((answer, at) => (answer ? `process ${this.members[at]!.id} ${answer}` : []));
  }
}
