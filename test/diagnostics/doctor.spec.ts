import { spawnSync } from 'node:child_process';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import { SentinelGroup } from '../../scripts/servers/sentinel.js';
import { checkSettings } from '../../src/diagnostics/checks/settings.js';
import { runCommand } from '../../src/diagnostics/command-line.js';
import { owned, privateRedis, redisClient } from '../support/servers.js';
import { asUser, doctor, EVICTING, SOUND } from './support.js';

const ALL_OK = {
  version: 'ok',
  eviction: 'ok',
  persistence: 'ok',
  replicas: 'ok',
  writes: 'ok',
  acl: 'ok',
  keys: 'ok',
};

describe('settings', () => {
  it('passes a sound server, and changes nothing on it', async () => {
    const server = await privateRedis(SOUND);
    const { status, levels } = await doctor(server.url, '--strict');
    expect([status, levels]).toEqual([0, ALL_OK]);
    expect(await server.command('INFO', 'persistence')).toContain('rdb_changes_since_last_save:0');
  });

  it.each([
    ['allowed', []],
    ['removed', ['--rename-command', 'CONFIG', '']],
  ])('finds eviction and a lack of persistence where CONFIG is %s', async (_, settings) => {
    const server = await privateRedis([...EVICTING, ...settings]);
    const { status, levels, found } = await doctor(server.url);
    expect([status, levels]).toEqual([0, { ...ALL_OK, eviction: 'warning', persistence: 'warning' }]);
    expect([found.eviction.fix, found.persistence.fix]).toEqual([
      expect.stringContaining('noeviction'),
      expect.stringContaining('appendonly'),
    ]);
    expect((await doctor(server.url, '--strict')).status).toBe(1);
  });

  it('goes by CONFIG where INFO is denied, and says what it cannot know where both are', async () => {
    const server = await privateRedis(EVICTING);
    await server.command('ACL', 'SETUSER', 'app', 'on', '>hunter2', '~*', '&*', '+@all', '-info');
    expect((await doctor(asUser(server.url))).levels).toMatchObject({
      eviction: 'warning',
      replicas: 'unknown',
    });
    await server.command('ACL', 'SETUSER', 'app', '-config');
    const { status, levels, found } = await doctor(asUser(server.url));
    expect(levels).toEqual({
      ...ALL_OK,
      eviction: 'unknown',
      persistence: 'unknown',
      replicas: 'unknown',
      acl: 'warning',
    });
    expect([status, found.acl.fix]).toEqual([0, 'Run ACL SETUSER <user> +info']);
  });

  it.each([
    ['redis', '6.2.14', 'error', 'Redis 6.2.14'],
    ['redis', '10.0.0', 'ok', 'Redis 10.0.0'],
    ['valkey', '8.1.0', 'ok', 'Valkey 8.1.0'],
  ])('judges %s %s as %s', async (name, version, level, shown) => {
    const greeting = async () => new Map(Object.entries({ server: name, version }));
    const [finding] = await checkSettings({ greeting, ask: async () => new Error('NOPERM') } as never);
    expect(finding).toMatchObject({ check: 'version', level, message: expect.stringContaining(shown) });
  });

  it('fails a server that refuses writes, with the fix for the cause', async () => {
    const [server, other] = [await privateRedis(), await privateRedis()];
    const fix = async () => {
      const { status, found } = await doctor(server.url);
      expect(status).toBe(1);
      return found.writes.fix;
    };
    await server.command('CONFIG', 'SET', 'maxmemory', '1');
    expect(await fix()).toContain('maxmemory');
    await server.command('CONFIG', 'SET', 'maxmemory', '0', 'min-replicas-to-write', '1');
    expect(await fix()).toContain('min-replicas-to-write');
    await server.command('REPLICAOF', '127.0.0.1', other.port);
    expect(await fix()).toContain('master');
  });
});

describe('rights', () => {
  it('gives fixes that lead from a user with no rights to one that passes', async () => {
    const server = await privateRedis(SOUND);
    await server.command('ACL', 'SETUSER', 'app', 'on', '>hunter2', 'resetchannels');
    const messages: string[] = [];
    for (;;) {
      const { acl } = (await doctor(asUser(server.url), '--prefix', 'sh[o]p')).found;
      if (acl.level === 'ok' || messages.push(acl.message) > 3) break;
      await server.command('ACL', 'SETUSER', 'app', ...acl.fix!.split('<user> ')[1]!.split(' '));
    }
    expect(messages).toEqual([
      'This user may not run scripts.',
      "This user may not use the toolkit's keys.",
      'This user is denied publish, subscribe.',
    ]);
    expect((await doctor(asUser(server.url))).levels).toMatchObject({ acl: 'unknown', keys: 'unknown' });
  });

  it('names the commands that are denied or removed', async () => {
    const server = await privateRedis(['--rename-command', 'RENAME', '']);
    await server.command(
      'ACL',
      'SETUSER',
      'app',
      'on',
      '>hunter2',
      '~*',
      '&*',
      '+@all',
      '-hincrby',
      '-evalsha',
    );
    const { status, found } = await doctor(asUser(server.url));
    expect([status, found.acl.message]).toEqual([1, 'This user is denied hincrby, rename, evalsha.']);
  });
});

describe('keys', () => {
  it("lists our biggest keys and no one else's, and warns of a huge one", async () => {
    const server = await privateRedis(SOUND);
    const sizes = {
      'shop:v1:{18}:cache:a': 11e6,
      'shop:v1:{5x}:lock:\n': 1e4,
      'blog:v1:{18}:cache:b': 1e5,
      session: 12e6,
    };
    for (const [key, bytes] of Object.entries(sizes)) await server.command('SETRANGE', key, bytes, 'x');
    const listed = ({ message }) => [...message.matchAll(/^'(.*)'/gm)].map(([, key]) => key);

    const { keys } = (await doctor(server.url, '--prefix', 'shop')).found;
    expect(listed(keys)).toEqual(['shop:v1:{18}:cache:a', 'shop:v1:{5x}:lock:\\n']);
    expect(keys).toMatchObject({ level: 'warning', fix: expect.stringContaining('smaller values') });
    expect(listed((await doctor(server.url)).found.keys)).toHaveLength(3);
  });

  it('stops at its bound in a large database, and says so', async () => {
    const server = await privateRedis();
    await server.command('EVAL', "for i = 1, 130000 do redis.call('SET', 'other:' .. i, '') end", 0);
    expect((await doctor(server.url)).found.keys.message).toMatch(/no keys here among the first \d+/);
    const scans = /cmdstat_scan:calls=(\d+)/.exec(await redisClient(server.url).info('commandstats'))![1];
    expect(Number(scans)).toBeLessThanOrEqual(200);
  });
});

describe('topologies', () => {
  it('checks every master of a Cluster from one node, also when one is dead', async () => {
    const { servers } = await owned(RedisCluster.start());
    await servers[1]!.command('CONFIG', 'SET', 'maxmemory', '100mb', 'maxmemory-policy', 'volatile-lru');
    const levels = async (check: string) => {
      const { reports } = await doctor(servers[0]!.url);
      expect(reports.map(({ server }) => `redis://${server}`)).toEqual(servers.map(({ url }) => url));
      return reports.map(({ findings }) => findings.find((finding) => finding.check === check)?.level);
    };
    expect(await levels('eviction')).toEqual(['ok', 'warning', 'ok']);
    expect(await levels('acl')).toEqual(['ok', 'ok', 'ok']);
    await servers[2]!.kill();
    expect(await levels('connection')).toEqual([undefined, undefined, 'error']);
  });

  it("checks a Sentinel's master, and its min-replicas-to-write", async () => {
    const group = await owned(SentinelGroup.start());
    const master = await group.master();
    const sentinel = `127.0.0.1:${group.address.options.sentinels![0]!.port}`;
    expect((await doctor(sentinel)).found.connection.message).toContain('--sentinel');
    expect((await doctor(sentinel, '--sentinel', 'typo')).found.connection.message).toContain('typo');

    const { reports, levels } = await doctor(sentinel, '--sentinel', 'main');
    expect([`redis://${reports[0]!.server}`, levels.replicas]).toEqual([master.url, 'warning']);
    await master.command('CONFIG', 'SET', 'min-replicas-to-write', '1');
    expect((await doctor(sentinel, '--sentinel', 'main')).levels.replicas).toBe('ok');
  });
});

describe('the command', () => {
  it('says why it cannot connect, and never shows the password', async () => {
    const server = await privateRedis();
    const noAuth = await privateRedis(['--rename-command', 'AUTH', '']);
    await server.command('CONFIG', 'SET', 'requirepass', 'right');
    const fails = async (url: string, cause: string) => {
      const { status, text, found } = await doctor(url);
      expect([status, found.connection.message]).toEqual([1, expect.stringContaining(cause)]);
      expect(text).not.toContain('hunter2');
    };
    await fails(server.url, 'NOAUTH');
    await fails(asUser(server.url), 'WRONGPASS');
    await fails(asUser(noAuth.url), 'unknown command');
    await server.kill();
    await fails(asUser(server.url), 'ECONNREFUSED');
  });

  it('gives up on a frozen server', async () => {
    const server = await privateRedis();
    server.freeze();
    expect((await doctor(server.url)).found.connection.message).toContain('no answer in time');
  });

  it.each([
    [[], 'only command'],
    [['redis://:hunter2@127.0.0.1:1'], 'only command'],
    [['doctor'], 'Give one URL'],
    [['doctor', 'http://:hunter2@127.0.0.1:1'], 'must be a redis://'],
    [['doctor', 'redis://:hunter2/x@127.0.0.1:1'], 'percent-encoded'],
    [['doctor', 'redis://:hunter2%@127.0.0.1:1'], 'percent-encoded'],
    [['doctor', '--password=hunter2'], 'Unknown option'],
  ])('refuses %j', async (args, cause) => {
    const { status, text } = await runCommand(args, {});
    expect([status, text.split('\n')[0]]).toEqual([2, expect.stringContaining(cause)]);
    expect(text).not.toContain('hunter2');
  });

  it('runs as a program, reads REDIS_URL, prints each fix and exits by itself', async () => {
    const server = await privateRedis(EVICTING);
    const { status, stdout, stderr } = spawnSync(
      process.execPath,
      ['--import', 'tsx', 'src/diagnostics/doctor.ts', 'doctor', '--strict'],
      { env: { ...process.env, REDIS_URL: server.url }, encoding: 'utf8', timeout: 50_000 },
    );
    expect([status, stderr]).toEqual([1, '']);
    expect(stdout).toMatch(
      /warning +eviction +With allkeys-lru.*\n +Fix: Set maxmemory-policy to noeviction/,
    );
  });
});
