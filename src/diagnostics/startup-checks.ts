import type { OnApplicationBootstrap } from '@nestjs/common';
import type { Lifecycle } from '../core/lifecycle.js';
import type { Inspector } from '../redis/inspector.js';
import type { RedisLayer } from '../redis/redis-layer.js';
import type { Finding } from './checks/finding.js';
import { checkServer } from './checks/server.js';
import { checkFailed } from './diagnostics.events.js';

const RETRY_PAUSE_MS = 2000;

/** Checks each master once, in the background. One that does not answer is checked when it does. */
export class StartupChecks implements OnApplicationBootstrap {
  private readonly checked = new Set<string>();
  private readonly skipped: readonly string[];

  constructor(
    private readonly redis: RedisLayer,
    private readonly lifecycle: Lifecycle,
    private readonly skip: boolean | readonly string[],
  ) {
    this.skipped = typeof skip === 'boolean' ? [] : skip;
  }

  onApplicationBootstrap(): void {
    if (this.skip !== true) void this.run();
  }

  private async run(): Promise<void> {
    do {
      const masters = this.redis.masters();
      await this.check(masters.filter(({ address }) => !this.checked.has(address)));
      if (masters.length > 0 && masters.every(({ address }) => this.checked.has(address))) return;
    } while (await this.lifecycle.pause(RETRY_PAUSE_MS));
  }

  /** Masters with the same finding share one line. */
  private async check(masters: Inspector[]): Promise<void> {
    const lines = new Map<string, Finding & { servers: string[] }>();
    // The Redis layer reports a master that does not answer.
    await Promise.allSettled(
      masters.map(async (master) => {
        const findings = await checkServer(master, { prefix: this.redis.prefix, started: true });
        this.checked.add(master.address);
        for (const finding of findings.filter(this.isWorthALine)) {
          const others = lines.get(finding.message)?.servers ?? [];
          lines.set(finding.message, { ...finding, servers: [...others, master.address].sort() });
        }
      }),
    );
    for (const line of lines.values()) checkFailed(line);
  }

  private readonly isWorthALine = ({ check, level }: Finding): boolean =>
    (level === 'warning' || level === 'error') && !this.skipped.includes(check);
}
