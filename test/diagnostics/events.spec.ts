import { readFileSync } from 'node:fs';
import { inspect } from 'node:util';
import { onEvent, RedisLocks } from 'nestjs-redis-toolkit';
import { scrubbed, withoutCredentials } from '../../src/core/credentials.js';
import { defineEvent } from '../../src/core/events.js';
import { CHANNELS } from '../../src/diagnostics/on-event.js';
import { createApp } from '../support/app.js';
import { onCleanup } from '../support/cleanup.js';
import { privateRedis } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { asUser, recordLog, sources, SOUND } from './support.js';

const NAMES = [...CHANNELS.keys()].sort();

describe('onEvent', () => {
  it('has the type of every event that any file defines', () => {
    const defining = sources('.ts').filter(({ text }) => /= defineEvent\b/.test(text));
    const imported = readFileSync('src/diagnostics/event-sources.ts', 'utf8').matchAll(/from '(.*)\.js'/g);
    const paths = [...imported].map(
      ([, path]) => `${path!.replace('../', '').replace('./', 'diagnostics/')}.ts`,
    );
    expect(paths.sort()).toEqual(defining.map(({ path }) => path).sort());

    const calls = defining.flatMap(({ text }) => [...text.matchAll(/= defineEvent\b/g)]);
    expect(calls).toHaveLength(NAMES.length);
  });

  it('has every event in the manual, and no other', () => {
    const table = readFileSync('docs/observability.md', 'utf8').split('## Events')[1]!.split('\n## ')[0]!;
    expect([...table.matchAll(/^\| `([a-z-]+)`/gm)].map(([, name]) => name).sort()).toEqual(NAMES);
  });

  it('delivers events until it is stopped', async () => {
    const locks = (await createApp()).get(RedisLocks);
    const scripts: string[] = [];
    const stop = onEvent('batch', ({ script }) => scripts.push(script));
    const lock = await locks.acquire('a');
    stop();
    await lock.release();
    expect(scripts).toEqual(['lock/acquire']);
  });

  it('keeps a listener that throws or rejects from the call and the process', async () => {
    const locks = (await createApp({ redis: (await privateRedis(SOUND)).url })).get(RedisLocks);
    const log = recordLog();
    onCleanup(onEvent('lock-waited', () => JSON.parse('')));
    onCleanup(onEvent('lock-waited', () => Promise.reject(new Error('late'))));
    expect(await locks.withLock('a', () => 'done')).toBe('done');
    expect(log).toEqual([expect.stringContaining('JSON'), "error: A listener of 'lock-waited' failed: late"]);
  });

  it('refuses a name that is no event, and a listener that is no function', () => {
    expect(() => onEvent('lock-lose' as never, () => undefined)).toThrow(/no event 'lock-lose'.*lock-lost/);
    expect(() => onEvent('lock-lost', undefined as never)).toThrow(/listener must be a function/);
  });
});

describe('the log', () => {
  it('has one line when an outage begins and one when it ends, however many calls fail', async () => {
    const server = await privateRedis(SOUND);
    const locks = (await createApp({ redis: server.url, timeout: '1s' })).get(RedisLocks);
    await eventually(() => locks.inspect('a'));
    const log = recordLog();
    await server.kill();
    for (let round = 0; round < 3; round++) {
      const calls = await Promise.allSettled(times(100, (key) => locks.inspect(key)));
      expect(calls.every(({ status }) => status === 'rejected')).toBe(true);
    }
    await server.restart();
    await eventually(() => locks.inspect('a'));
    expect(log).toEqual([
      expect.stringMatching(/^error: Redis is unavailable/),
      'log: Redis is available again',
    ]);
  });

  it.each([
    ['refuses', []],
    ['repeats in its error', ['--rename-command', 'AUTH', '']],
  ])('shows no password that Redis %s, nor do events and errors', async (_, settings) => {
    const server = await privateRedis(settings);
    const [log, events] = [recordLog(), recordEvents('outage-began')];
    const app = await createApp({ redis: asUser(server.url), timeout: '1s' });
    const error = await app
      .get(RedisLocks)
      .acquire('a')
      .catch((error) => error);
    expect([log, error.code]).toEqual([
      [expect.stringMatching(/WRONGPASS|unknown command/)],
      'REDIS_UNAVAILABLE',
    ]);
    expect(inspect([log, events, error], { depth: null })).not.toContain('hunter2');
  });

  it('takes the failed command off a connection error, as ioredis 5 attaches it', () => {
    const error = Object.assign(new Error('WRONGPASS'), { command: { name: 'auth', args: ['hunter2'] } });
    expect(inspect(scrubbed(error), { depth: null })).not.toContain('hunter2');
  });

  it.each([
    ['to redis://app:hunter2@db:6379/0 failed', 'to redis://***@db:6379/0 failed'],
    ['postgres://app:p@ss/w@db/shop', 'postgres://***@db/shop'],
    ['redis://db?db=1&password=hunter2&family=6', 'redis://db?db=1&password=***&family=6'],
    ['redis://db:6379 refused ada@example.com', 'redis://db:6379 refused ada@example.com'],
  ])('shows %s as %s', (text, shown) => {
    expect(withoutCredentials(text)).toBe(shown);
  });

  it('keeps a line on one line, and takes ten a minute of one kind while every event is published', () => {
    const failed = defineEvent<{ text: string }, 'test'>('test', ({ text }) => text);
    const [log, events] = [recordLog(), recordEvents('test')];
    times(100, () => failed({ text: 'a\nredis://:hunter2@db' }));
    expect([log.length, events.length]).toEqual([10, 100]);
    expect([log[0], log[9]]).toEqual(['warn: a redis://***@db', expect.stringContaining('left out')]);

    const later = jest.spyOn(performance, 'now').mockReturnValue(performance.now() + 60_000);
    failed({ text: 'again' });
    later.mockRestore();
    expect(log[10]).toBe('warn: again');
  });
});
