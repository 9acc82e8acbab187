import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { InvalidArgumentError, messageOf } from '../core/errors.js';
import { limitedLog } from '../core/events.js';
import { quote } from '../core/quote.js';
import * as sources from './event-sources.js';

type Exported<Module> = Module extends unknown ? Module[keyof Module] : never;
type Publishers = Extract<Exported<Exported<typeof sources>>, { event: string }>;

/** The payload of each event, by its name. */
export type RedisToolkitEvents = {
  [Publish in Publishers as Publish['event']]: Readonly<Parameters<Publish>[0]>;
};

export const CHANNELS = new Map(
  Object.values(sources)
    .flatMap((module): unknown[] => Object.values(module))
    .filter((value): value is Publishers => 'event' in (Object(value) as object))
    .map(({ event, channel }) => [event, channel]),
);

const logFailure = limitedLog('error');

/**
 * Calls `listener` with each such event in this process, until the returned function is called.
 * A listener that throws or rejects is logged, and affects neither the call nor the process.
 */
export function onEvent<Name extends keyof RedisToolkitEvents>(
  name: Name,
  listener: (payload: RedisToolkitEvents[Name]) => unknown,
): () => void {
  const channel = CHANNELS.get(name);
  if (!channel) {
    const known = [...CHANNELS.keys()].sort().join(', ');
    throw new InvalidArgumentError(`There is no event ${quote(name)}; the events are ${known}`);
  }
  if (typeof listener !== 'function') {
    throw new InvalidArgumentError(`listener must be a function; got ${quote(listener)}`);
  }
  const report = (error: unknown): void =>
    logFailure(() => `A listener of ${quote(name)} failed: ${messageOf(error)}`);
  // Node turns a subscriber's error into an uncaught exception.
  const subscriber = (payload: unknown): void => {
    try {
      const result = listener(payload as RedisToolkitEvents[Name]);
      if (result !== undefined) Promise.resolve(result).catch(report);
    } catch (error) {
      report(error);
    }
  };
  subscribe(channel.name, subscriber);
  return () => void unsubscribe(channel.name, subscriber);
}
