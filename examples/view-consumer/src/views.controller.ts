import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Logger } from '@nestjs/common';
import { Ctx, EventPattern, Payload, type RmqContext } from '@nestjs/microservices';
import type { Channel, Message } from 'amqplib';
import { InjectCounter, InvalidArgumentError, type Counter } from 'nestjs-redis-toolkit';

const RETRY_PAUSE_MS = 1000;

export interface ArticleViewed {
  articleId: number;
  /** Made once by the publisher, so it is the same in every delivery. */
  eventId: string;
}

@Controller()
export class ViewsController {
  private readonly logger = new Logger(ViewsController.name);

  constructor(@InjectCounter('article-views') private readonly views: Counter) {}

  @EventPattern('article.viewed')
  async onViewed(@Payload() event: ArticleViewed, @Ctx() context: RmqContext): Promise<void> {
    const verdict = await this.count(event);
    const channel = context.getChannelRef() as Channel;
    const message = context.getMessage() as Message;
    try {
      if (verdict === 'counted') channel.ack(message);
      else channel.reject(message, verdict === 'retry');
    } catch {
      // The channel has closed, as it does at shutdown, so the broker delivers the message again.
    }
  }

  private async count(event: ArticleViewed): Promise<'counted' | 'malformed' | 'retry'> {
    try {
      // `record` checks both ids, also when the payload is missing.
      const { articleId, eventId } = { ...event };
      await this.views.record({ id: articleId, eventId });
      return 'counted';
    } catch (error) {
      if (error instanceof InvalidArgumentError) {
        this.logger.warn(`Rejected an event: ${error.message}`);
        return 'malformed';
      }
      // Delivering it again is safe, even if it was counted after all.
      this.logger.warn(`Requeued an event: ${String(error)}`);
      await sleep(RETRY_PAUSE_MS);
      return 'retry';
    }
  }
}
