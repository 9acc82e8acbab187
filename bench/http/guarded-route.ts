import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Contender, Sample } from '../row.js';
import type { Stage } from '../stage.js';
import type { ServerOptions, Tally } from './server.js';
import { wrk } from './wrk.js';

/** Starts a server, and measures its guarded route. Ours is also compared with its own unguarded route. */
export async function guardedRoute(stage: Stage, name: string, options: ServerOptions): Promise<Contender> {
  const server = fork(join(__dirname, 'server.ts'), [JSON.stringify(options)]);
  stage.onClose(() => server.kill());
  const exited = new AbortController();
  server.once('exit', () => exited.abort(`The server of ${name} exited`));
  const answer = async <Value>(): Promise<Value> =>
    (await once(server, 'message', { signal: exited.signal }))[0] as Value;
  const url = await answer<string>();

  const remaining = async (): Promise<number> =>
    Number((await fetch(`${url}/guarded`)).headers.get('x-ratelimit-remaining'));

  async function measure(): Promise<Sample> {
    const before = await remaining();
    const { requests, perSecond } = await wrk(`${url}/guarded`, stage.callers, stage.roundMs);
    const counted = before - (await remaining());
    if (!(counted >= requests)) throw new Error(`${name} counted ${counted} of ${requests} requests`);
    if (options.guard === 'their storage') return { value: perSecond };

    server.send('tally');
    const { batches, calls } = await answer<Tally>();
    const unguarded = await wrk(`${url}/unguarded`, stage.callers, stage.roundMs);
    const extras = {
      'mean batch': calls / batches,
      '% of unguarded': (100 * perSecond) / unguarded.perSecond,
    };
    return { value: perSecond, extras };
  }
  return { name, measure };
}
