import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { Turns } from '../../src/redis/turns.js';
import { createApp } from '../support/app.js';
import { faultProxy } from '../support/proxy.js';
import { privateRedis } from '../support/servers.js';
import { eventually, recordEvents, times } from '../support/wait.js';
import { tally } from './tally.js';

const codeOf = (call: Promise<unknown>) =>
  call.then(
    () => 'ok',
    (error) => error.code,
  );

async function setUp(options = {}, overrides = {}) {
  const server = await privateRedis();
  const proxy = await faultProxy(server.url);
  const feature = tally(await createApp({ redis: proxy.url, ...options }), overrides);
  await eventually(() => feature.add('warm-up'));
  const stored = async (id) => Number(await server.command('GET', feature.keyOf(id)));
  return { ...feature, server, proxy, stored };
}

describe('a dropped connection', () => {
  it('applies a batch once when its reply is lost, and returns the first reply', async () => {
    const { add, proxy, stored } = await setUp();
    for (let round = 0; round < 10; round++) {
      const lost = proxy.loseReply();
      expect(await Promise.all([add('a'), add('a')])).toEqual([2 * round + 1, 2 * round + 2]);
      await lost;
    }
    expect(await stored('a')).toBe(20);
  });

  it('replays 15-digit numbers exactly', async () => {
    const { add, proxy } = await setUp();
    await add('a', 999_999_999_999_000);
    void proxy.loseReply();
    expect(await Promise.all(times(3, () => add('a')))).toEqual([
      999_999_999_999_001, 999_999_999_999_002, 999_999_999_999_003,
    ]);
  });

  it('applies a batch whose request was lost', async () => {
    const { add, proxy } = await setUp();
    void proxy.loseRequest();
    expect(await add('a')).toBe(1);
  });

  it('ignores a request that arrives after its own resend', async () => {
    const { add, proxy, stored } = await setUp();
    const delayed = proxy.delayRequest();
    await add('a');
    await add('a');
    await (
      await delayed
    )();
    expect(await stored('a')).toBe(2);
  });

  it('says OUTCOME_UNKNOWN, and does not apply again, when the receipt is gone too', async () => {
    const { add, proxy, server, stored } = await setUp();
    const lost = proxy.loseReply();
    const outcome = codeOf(add('a'));
    await lost;
    proxy.refuse();
    await server.command('DEL', ...((await server.command('KEYS', '*receipt*')) as string[]));
    proxy.restore();
    expect(await outcome).toBe('OUTCOME_UNKNOWN');
    expect(await stored('a')).toBe(1);
  });

  it('says OUTCOME_UNKNOWN when Redis has gone back since, because the first effect may have been seen', async () => {
    const { add, proxy, server, stored } = await setUp();
    const snapshot = await server.snapshot();
    const lost = proxy.loseReply();
    const outcome = codeOf(add('a'));
    await lost;
    proxy.refuse();
    await server.restart(snapshot);
    proxy.restore();
    expect([await outcome, await stored('a')]).toEqual(['OUTCOME_UNKNOWN', 0]);
  });

  it('tells a listener when messages may be missing, and subscribes again', async () => {
    const { redis, proxy, server } = await setUp();
    const log: unknown[] = [];
    redis.listen(redis.channel('news'), {
      onMessage: (text) => log.push(text),
      onStatus: (live) => log.push(live),
    });
    await eventually(() => log.length === 1);
    proxy.cut();
    await eventually(() => log.length === 3);
    await server.command('PUBLISH', redis.channel('news'), 'hello');
    await eventually(() => expect(log).toEqual([true, false, true, 'hello']));
  });
});

describe('an outage', () => {
  it('settles a change sent to a frozen Redis as OUTCOME_UNKNOWN, since it still runs later', async () => {
    const { add, server, stored } = await setUp({ timeout: '500ms' });
    server.freeze();
    expect(await codeOf(add('a'))).toBe('OUTCOME_UNKNOWN');
    expect(await codeOf(add('b'))).toBe('REDIS_UNAVAILABLE');
    server.thaw();
    await eventually(() => add('c'));
    expect([await stored('a'), await stored('b')]).toEqual([1, 0]);
  });

  it('settles a read as REDIS_UNAVAILABLE', async () => {
    const { add, server } = await setUp({ timeout: '500ms' }, { effect: 'read' });
    server.freeze();
    expect(await codeOf(add('a', 0))).toBe('REDIS_UNAVAILABLE');
  });

  it('never sends later what it reported as not applied', async () => {
    const { add, proxy, stored, redis } = await setUp({ timeout: '500ms' });
    proxy.silence();
    const codes = await Promise.all(times(5000, (at) => codeOf(add(`id-${at}`))));
    proxy.restore();
    await eventually(() => !redis.isDown(0));
    expect(new Set(codes)).toEqual(new Set(['OUTCOME_UNKNOWN', 'REDIS_UNAVAILABLE']));
    expect(await stored(`id-${codes.indexOf('REDIS_UNAVAILABLE')}`)).toBe(0);
  });

  it('fails calls within a turn once it is known, reports it once, and recovers by itself', async () => {
    const { add, server } = await setUp({ timeout: '500ms' });
    const [began, ended] = [recordEvents('outage-began'), recordEvents('outage-ended')];
    await server.kill();
    await Promise.all(times(200, () => codeOf(add('a'))));
    const call = codeOf(add('a'));
    expect(await Promise.race([call, new Promise((done) => setImmediate(done, 'pending'))])).toBe(
      'REDIS_UNAVAILABLE',
    );
    await server.restart();
    expect(await eventually(() => add('a'))).toBe(1);
    expect([began.length, ended.length]).toEqual([1, 1]);
  });

  it.each([
    ['OOM', ['CONFIG', 'SET', 'maxmemory', '1'], ['CONFIG', 'SET', 'maxmemory', '0']],
    [
      'NOREPLICAS',
      ['CONFIG', 'SET', 'min-replicas-to-write', '1'],
      ['CONFIG', 'SET', 'min-replicas-to-write', '0'],
    ],
  ])('includes %s, with nothing applied', async (reason, [begin, ...beginArgs], [end, ...endArgs]) => {
    const { add, server } = await setUp({ timeout: '500ms' });
    await server.command(begin!, ...beginArgs);
    await expect(add('a')).rejects.toMatchObject({
      code: 'REDIS_UNAVAILABLE',
      message: expect.stringContaining(reason),
    });
    await server.command(end!, ...endArgs);
    expect(await eventually(() => add('a'))).toBe(1);
  });

  it('does not resend a refused change so late that its answer would miss the deadline', async () => {
    const { add, server, redis } = await setUp({ timeout: '2s' }, { batchSize: 1 });
    await server.command('CONFIG', 'SET', 'maxmemory', '1');
    const codes = Promise.all(times(10, () => codeOf(add('a'))));
    await eventually(() => redis['deadlines']['running'].list().every(({ ticksLeft }) => ticksLeft === 1));
    // Lets Redis answer what was sent before the last tenth of the time.
    await server.command('PING');
    server.freeze();
    expect(new Set(await codes)).toEqual(new Set(['REDIS_UNAVAILABLE']));
    server.thaw();
  });

  it('includes a master that became a replica', async () => {
    const { add, server } = await setUp({ timeout: '500ms' });
    await server.command('REPLICAOF', '127.0.0.1', (await privateRedis()).port);
    expect(await codeOf(add('a'))).toBe('REDIS_UNAVAILABLE');
    await server.command('REPLICAOF', 'NO', 'ONE');
    expect(await eventually(() => add('a'))).toBe(1);
  });

  it('refuses calls that have queued for 30 time-outs behind a Redis that is slow but answers', async () => {
    const turns = new Turns(1, 10);
    expect(turns.take()).toBeUndefined();
    const [old] = times(31, () => turns.take()).reverse();
    for (let answered = 0; answered < 30; answered++) {
      await sleep(12);
      turns.pass();
    }
    const recent = turns.take();
    await sleep(12);

    turns.pass();

    await expect(old).rejects.toMatchObject({ code: 'REDIS_UNAVAILABLE' });
    await recent;
    turns.pass();
    expect(turns.taken).toBe(0);
  });

  it('does not include a blocked event loop', async () => {
    const { add } = await setUp({ timeout: '500ms' });
    const calls = Promise.all(times(32, () => add('a')));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1200);
    expect(await calls).toHaveLength(32);
  });

  it('ends after ioredis has given up on connecting', async () => {
    const { port } = await privateRedis();
    let attempts = 0;
    class Connector {
      stream?;
      check = () => true;
      disconnect = () => this.stream?.destroy();
      async connect() {
        if (attempts++ === 0) throw new Error('no token yet');
        return (this.stream = connect(port, '127.0.0.1'));
      }
    }
    const redis = new Redis({ lazyConnect: true, Connector: Connector as never });
    const { add } = tally(await createApp({ redis, timeout: '500ms' }));
    expect(await eventually(() => add('a', 0), 5000)).toBe(0);
  });

  it('includes a database that cannot be selected, and writes to no other', async () => {
    const server = await privateRedis(['--user', 'app', 'on', '>secret', '~*', '+@all', '-select']);
    const redis = `redis://app:secret@127.0.0.1:${server.port}/3`;
    const { add } = tally(await createApp({ redis, timeout: '500ms' }));
    await expect(add('a')).rejects.toMatchObject({
      code: 'REDIS_UNAVAILABLE',
      message: expect.stringContaining("'select'"),
    });
    await server.command('ACL', 'SETUSER', 'app', '+select');
    await eventually(() => add('a'));
    expect(await server.command('INFO', 'keyspace')).toMatch(/^# Keyspace\s+db3:\S+\s*$/);
  });

  it('lets an app start, and names a wrong password without showing it', async () => {
    const server = await privateRedis(['--requirepass', 'right']);
    const { add } = tally(
      await createApp({ redis: `redis://:hunter2@127.0.0.1:${server.port}`, timeout: '500ms' }),
    );
    const error = await add('a').catch((error) => error);
    expect(error.message).toContain('WRONGPASS');
    expect(error.message).not.toContain('hunter2');
  });
});

it('runs a script once after SCRIPT FLUSH', async () => {
  const { add, server } = await setUp();
  await server.command('SCRIPT', 'FLUSH');
  expect([await add('a'), await add('a')]).toEqual([1, 2]);
});

describe('an epoch', () => {
  it('holds across a reconnect', async () => {
    const { remember, proxy } = await setUp();
    await remember('a');
    proxy.cut();
    expect(await remember('a')).toBe('held');
  });

  it('is lost with a flush, and with a restart that keeps the key', async () => {
    const { remember, server } = await setUp();
    await remember('a');
    await server.command('FLUSHALL');
    expect([await remember('a'), await remember('a')]).toEqual(['lost', 'held']);
    await server.restart(await server.snapshot());
    expect([await remember('a'), await remember('a')]).toEqual(['lost', 'held']);
  });

  it('is lost with a change of history that closes no connection', async () => {
    const server = await privateRedis(['--enable-debug-command', 'yes']);
    const { remember } = tally(await createApp({ redis: server.url }));
    await remember('a');
    await server.command('DEBUG', 'CHANGE-REPL-ID');
    expect(await remember('a')).toBe('lost');
  });

  it('is lost with every reconnect where INFO is denied, and two processes agree', async () => {
    const server = await privateRedis(['--user', 'app', 'on', '>secret', '~*', '&*', '+@all', '-info']);
    const warn = jest.spyOn(console, 'warn').mockImplementation();
    const warnings = recordEvents('info-denied');
    const options = { prefix: 'app', redis: `redis://app:secret@127.0.0.1:${server.port}` };
    const [one, two] = [tally(await createApp(options)), tally(await createApp(options))];
    await one.remember('a');
    await two.remember('a');
    expect([await one.remember('a'), await two.remember('a')]).toEqual(['held', 'held']);
    await server.restart(await server.snapshot());
    expect(await one.remember('a')).toBe('lost');
    expect(warnings).toHaveLength(2);
    warn.mockRestore();
  });
});
