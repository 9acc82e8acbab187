import { createApp, newPrefix } from '../support/app.js';
import { privateRedis, redisClient } from '../support/servers.js';
import { times } from '../support/wait.js';
import { startWorker } from '../support/worker.js';
import { tally } from './tally.js';

describe('closing the app', () => {
  it('lets calls in flight finish, and refuses later ones', async () => {
    const app = await createApp();
    const { add } = tally(app);
    const calls = Promise.all(times(5000, () => add('a')));
    await app.close();
    expect(Math.max(...(await calls))).toBe(5000);
    await expect(add('a')).rejects.toMatchObject({ code: 'REDIS_UNAVAILABLE' });
  });

  it("leaves the user's client open and unchanged", async () => {
    const client = redisClient(undefined, { keyPrefix: 'mine:', stringNumbers: true, commandTimeout: 5000 });
    const options = { ...client.options };
    const app = await createApp({ redis: client });
    const { add, keyOf } = tally(app);
    expect(await add('a')).toBe(1);
    await app.close();
    expect(client.options).toEqual(options);
    expect(await client.get(keyOf('a').replace(/^mine:/, ''))).toBe('1');
  });

  it.each(['up', 'down', 'frozen'])('lets the process exit by itself with Redis %s', async (state) => {
    const server = await privateRedis();
    const worker = await startWorker(require.resolve('./tally.worker'), {
      prefix: newPrefix(),
      redis: server.url,
      timeout: '1s',
    });
    if (state === 'down') await server.kill();
    if (state === 'frozen') server.freeze();
    const call = worker.call('add', 'a').catch((error) => error.code);
    await worker.call('close');
    await call;
    worker.disconnect();
    expect(await worker.exited).toBe(0);
  });
});
