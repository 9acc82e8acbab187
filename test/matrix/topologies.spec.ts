import { behavesAlike } from './behaviour.js';
import { forSuite, TOPOLOGIES } from './servers.js';

describe.each(TOPOLOGIES)('on $name', ({ start }) => {
  const redis = forSuite(() => start());

  describe.each([
    ['PostgreSQL', 'DATABASE_URL'],
    ['MariaDB', 'MARIADB_URL'],
  ])('with %s', (_, variable) =>
    behavesAlike(() => ({ address: redis().address, sql: process.env[variable]! })),
  );
});
