import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { InjectCounter, type Counter } from 'nestjs-redis-toolkit';

/** Figures about the shop itself. They end up in the toolkit's own counter table. */
@Injectable()
export class StatsService {
  constructor(@InjectCounter('stats') private readonly stats: Counter) {}

  /** Frequent, so it goes through Redis, and one lost in an outage does not matter. */
  countLimitedRequest(): void {
    this.stats.increment('limited-requests').catch(() => undefined);
  }

  /** Rare, and most common while Redis is down, so it goes straight to SQL. */
  async countProductLoad(): Promise<void> {
    await this.stats.record({ id: 'product-loads', eventId: randomUUID() });
  }
}
