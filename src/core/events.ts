import { channel } from 'node:diagnostics_channel';
import { Logger } from '@nestjs/common';
import { messageOf } from './errors.js';

const logger = new Logger('RedisToolkit');

/**
 * Makes a function that publishes on the diagnostics channel `nestjs-redis-toolkit:<name>`.
 * With `describe`, it also logs a line.
 */
export function defineEvent<Payload extends object>(
  name: string,
  describe?: (payload: Payload) => string,
  level: 'log' | 'warn' | 'error' = 'warn',
): (payload: Payload) => void {
  const events = channel(`nestjs-redis-toolkit:${name}`);
  return (payload) => {
    events.publish(payload);
    if (describe) logger[level](describe(payload));
  };
}

/** Work with no caller to reject, such as a flush or a shutdown step, failed. */
export const backgroundFailed = defineEvent<{ task: string; error: unknown }>(
  'background-failed',
  ({ task, error }) => `${task} failed: ${messageOf(error)}`,
  'error',
);
