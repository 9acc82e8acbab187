import { Controller, Get } from '@nestjs/common';
import { HealthCheckService, TerminusModule } from '@nestjs/terminus';
import { RedisToolkitHealthIndicator } from 'nestjs-redis-toolkit/terminus';
import { RedisCluster } from '../../scripts/servers/cluster.js';
import { createHttpApp } from '../support/app.js';
import { owned, privateRedis } from '../support/servers.js';
import { eventually } from '../support/wait.js';

@Controller()
class HealthController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly redis: RedisToolkitHealthIndicator,
  ) {}

  @Get('required')
  required() {
    return this.health.check([() => this.redis.isHealthy('redis')]);
  }

  @Get('optional')
  optional() {
    return this.health.check([() => this.redis.isHealthy('redis', { required: false })]);
  }
}

async function healthOf(options: object) {
  const { url } = await createHttpApp({
    imports: [TerminusModule.forRoot({ logger: false })],
    providers: [RedisToolkitHealthIndicator],
    controllers: [HealthController],
    timeout: '300ms',
    ...options,
  });
  return async (path = 'required') => {
    const response = await fetch(`${url}/${path}`);
    return [response.status, (await response.json()).details.redis];
  };
}

const UP = [200, { status: 'up' }];
const OUTAGE = { code: 'REDIS_UNAVAILABLE', lanesDown: 16, lanes: 16 };

it.each([
  ['is frozen', (server) => server.freeze(), (server) => server.thaw()],
  ['is dead', (server) => server.kill(), (server) => server.restart()],
  [
    'answers PING but refuses writes',
    (server) => server.command('CONFIG', 'SET', 'maxmemory', '1'),
    (server) => server.command('CONFIG', 'SET', 'maxmemory', '0'),
  ],
])('is down while Redis %s, with no other traffic, and up again after', async (_, breakIt, mendIt) => {
  const server = await privateRedis();
  const health = await healthOf({ redis: server.url });
  await eventually(async () => expect(await health()).toEqual(UP));
  await breakIt(server);
  expect(await health()).toEqual([503, { status: 'down', ...OUTAGE }]);
  expect(await health('optional')).toEqual([200, { status: 'up', degraded: true, ...OUTAGE }]);
  await mendIt(server);
  await eventually(async () => expect(await health()).toEqual(UP));
});

it('is down when one master of a Cluster refuses writes, and says how many lanes that takes', async () => {
  const cluster = await owned(RedisCluster.start());
  const health = await healthOf({ address: cluster.address });
  await eventually(async () => expect(await health()).toEqual(UP));
  await cluster.servers[2]!.command('CONFIG', 'SET', 'maxmemory', '1');
  await eventually(async () =>
    expect(await health()).toEqual([503, { status: 'down', ...OUTAGE, lanesDown: 5 }]),
  );
});
