import type { RedisOptions } from 'ioredis';
import { redisProgram } from '../../scripts/servers/redis.js';
import { newCertificate } from '../../scripts/servers/security.js';
import type { Topology } from '../../scripts/servers/topology.js';
import { onCleanup } from '../support/cleanup.js';
import { behavesAlike } from './behaviour.js';
import { forSuite, TOPOLOGIES } from './servers.js';

const password = 'p@ss:w/rd';

function targetOf({ address }: Topology, options: RedisOptions = {}) {
  return {
    address: { ...address, options: { ...address.options, ...options } },
    sql: process.env.DATABASE_URL!,
  };
}

describe.each(TOPOLOGIES)('on $name', ({ start }) => {
  describe('with a password', () => {
    const redis = forSuite(() => start(redisProgram(), { password }));
    behavesAlike(() => targetOf(redis()));
  });

  describe('with TLS and a password', () => {
    const redis = forSuite(() => start(redisProgram(), { password, certificate: newCertificate() }));
    behavesAlike(() => targetOf(redis()));
  });

  describe('with a keyPrefix', () => {
    const redis = forSuite(() => start(redisProgram()));
    behavesAlike(() => targetOf(redis(), { keyPrefix: 'mine:' }));

    it('has written no key outside it', async () => {
      const keys = (await Promise.all(redis().servers.map((server) => server.command('KEYS', '*')))).flat();
      expect(keys.filter((key) => !String(key).startsWith('mine:'))).toEqual([]);
    });
  });

  describe('as a user with no dangerous command, and only its own keys and channels', () => {
    const user = { username: 'app', password: 'its own' };
    const redis = forSuite(() => start(redisProgram(), { password }));
    beforeAll(async () => {
      const rights = ['on', `>${user.password}`, '~test-*', '&test-*', '+@all', '-@dangerous'];
      for (const server of redis().servers) await server.command('ACL', 'SETUSER', user.username, ...rights);
    });
    beforeEach(() => {
      // ioredis says on each connection that it may not call INFO.
      const warn = jest.spyOn(console, 'warn').mockImplementation();
      onCleanup(() => warn.mockRestore());
    });
    behavesAlike(() => targetOf(redis(), user));
  });
});
