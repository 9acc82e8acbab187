import { RedisCounters } from 'nestjs-redis-toolkit';
import { createApp, newPrefix } from '../support/app.js';
import { faultProxy } from '../support/proxy.js';
import { newDatabase, privateRedis } from '../support/servers.js';

it('does not count an increment again when its resend meets a Redis that has gone back', async () => {
  const redis = await privateRedis();
  const proxy = await faultProxy(redis.url);
  const shared = { prefix: newPrefix(), database: await newDatabase() };
  const counterAt = async (url: string) =>
    (await createApp({ ...shared, redis: url })).get(RedisCounters).define('views', { flushEvery: '1h' });
  const [writer, flusher] = [await counterAt(proxy.url), await counterAt(redis.url)];
  await writer.increment('post');
  const snapshot = await redis.snapshot();

  const lost = proxy.loseReply(/post/).then(proxy.refuse);
  const second = writer.increment('post').catch((error) => expect(error.code).toBe('OUTCOME_UNKNOWN'));
  await lost;
  await flusher.flush();
  await redis.restart(snapshot);
  proxy.restore();
  await second;

  await flusher.flush();
  expect(await flusher.get('post')).toBe(2);
});
