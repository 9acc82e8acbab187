import { channel, type Channel } from 'node:diagnostics_channel';
import { Logger } from '@nestjs/common';
import { withoutCredentials } from './credentials.js';
import { messageOf } from './errors.js';

type Level = 'log' | 'warn' | 'error';

const LINES_PER_MINUTE = 10;

const logger = new Logger('RedisToolkit');

/** Publishes one kind of event. */
export interface Publisher<Payload, Name extends string> {
  (payload: Payload): void;
  readonly event: Name;
  /** A hot path asks `channel.hasSubscribers` before it builds a payload. */
  readonly channel: Channel;
}

/**
 * Makes a function that publishes on the diagnostics channel `nestjs-redis-toolkit:<name>`.
 * With `describe`, it also logs a line. `Name` repeats `name`, so that `onEvent` can derive its types.
 */
export function defineEvent<Payload extends object, Name extends string>(
  name: Name,
  describe?: (payload: Payload) => string,
  level: Level = 'warn',
): Publisher<Payload, Name> {
  const events = channel(`nestjs-redis-toolkit:${name}`);
  const log = limitedLog(level);
  const publish = (payload: Payload): void => {
    events.publish(payload);
    if (describe) log(() => describe(payload));
  };
  return Object.assign(publish, { event: name, channel: events });
}

/** Logs one kind of line. A fault that strikes every call must not flood the log. */
export function limitedLog(level: Level): (describe: () => string) => void {
  let minuteEndsAt = 0;
  let lines = 0;
  return (describe) => {
    const now = performance.now();
    if (now >= minuteEndsAt) [minuteEndsAt, lines] = [now + 60_000, 0];
    if (++lines > LINES_PER_MINUTE) return;
    const line = withoutCredentials(describe()).replace(/\p{Cc}+/gu, ' ');
    logger[level](lines < LINES_PER_MINUTE ? line : `${line} (more like this are left out for a minute)`);
  };
}

/** Work with no caller to reject, such as a flush or a shutdown step, failed. */
export const backgroundFailed = defineEvent<{ task: string; error: unknown }, 'background-failed'>(
  'background-failed',
  ({ task, error }) => `${task} failed: ${messageOf(error)}`,
  'error',
);

export const hookFailed = defineEvent<{ error: unknown }, 'hook-failed'>(
  'hook-failed',
  ({ error }) => `A transaction hook failed: ${messageOf(error)}`,
  'error',
);

/** A COMMIT was sent and got no answer. Its caller gets the error. */
export const commitUnknown = defineEvent<{ error: unknown }, 'commit-unknown'>('commit-unknown');
