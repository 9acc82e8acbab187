import { redis8Program, redisProgram, valkeyProgram } from '../../scripts/servers/redis.js';
import { startMySql } from '../../scripts/servers/sql.js';
import { behavesAlike } from './behaviour.js';
import { forSuite, TOPOLOGIES } from './servers.js';

const mysql = forSuite(startMySql);

describe.each([
  ["the system's Redis", redisProgram],
  ['Redis 8', redis8Program],
  ['Valkey', valkeyProgram],
])('%s', (_, program) => {
  describe.each(TOPOLOGIES)('as $name', ({ start }) => {
    const redis = forSuite(() => start(program()));

    describe.each([
      ['PostgreSQL', () => ({ sql: process.env.DATABASE_URL! })],
      ['MariaDB', () => ({ sql: process.env.MARIADB_URL! })],
      ['MySQL', () => ({ sql: mysql().url, typeorm: { type: 'mysql' } })],
    ])('with %s', (_, database) => behavesAlike(() => ({ address: redis().address, ...database() })));
  });
});
